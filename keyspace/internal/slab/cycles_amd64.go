package slab

// Cycles reads the processor's time-stamp counter. Unlike a clock, it does not wait for earlier instructions.
func Cycles() int64
