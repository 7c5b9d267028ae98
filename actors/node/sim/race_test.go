//go:build race

package sim

// The simulator has one goroutine, so the race detector only slows it down.
const usualSeeds = 20
