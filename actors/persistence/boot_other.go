//go:build !linux && !darwin

package persistence

// BootID is empty, since this system does not name the starts of the machine.
func BootID() string { return "" }
