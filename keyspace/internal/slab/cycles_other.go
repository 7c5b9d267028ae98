//go:build !amd64

package slab

// Cycles is zero on this architecture.
func Cycles() int64 { return 0 }
