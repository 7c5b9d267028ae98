//go:build unix

package slab

import "golang.org/x/sys/unix"

func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func discard(memory []byte) {
	_ = unix.Madvise(memory, adviseRelease) // on failure the memory merely stays resident
}

func unmapMemory(memory []byte) {
	_ = unix.Munmap(memory) // fails only for a range that Mmap did not return
}
