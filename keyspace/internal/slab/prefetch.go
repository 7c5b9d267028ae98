//go:build amd64 || arm64

package slab

// Prefetch asks the processor to load the cache line at addr. It never faults.
func Prefetch(addr uintptr)
