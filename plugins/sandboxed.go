//go:build wasip1

package plugins

// A sandbox has neither of these. Leaving out their libraries makes a module a fraction of the size.

// Spawner is empty in a sandbox.
type Spawner interface{}

// Route is empty in a sandbox.
type Route struct{}
