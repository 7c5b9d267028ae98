//go:build !wasip1

package wasm

// Outside a sandbox no node calls the module, so these are never reached. They let a module's program be vetted anywhere.

func receiveInto(*byte, uint32) {}

func sendFrom(*byte, uint32) uint32 { return 0 }

var _ = (*guest).run
