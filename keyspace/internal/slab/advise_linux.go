package slab

import "golang.org/x/sys/unix"

const adviseRelease = unix.MADV_DONTNEED

func allowHugePages(memory []byte, allow bool) {
	advice := unix.MADV_NOHUGEPAGE
	if allow {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(memory, advice) // a kernel without huge pages refuses, harmlessly
}
