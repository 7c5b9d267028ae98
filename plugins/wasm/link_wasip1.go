package wasm

//go:wasmimport troupe_2 receive
func receiveInto(first *byte, length uint32)

//go:wasmimport troupe_2 send
func sendFrom(first *byte, length uint32) (answer uint32)

//go:wasmimport troupe_2 tick
func tick() uint32

//go:wasmexport troupe_inbox
func inbox() *byte {
	tick() // The node adds the calls that matter. This one keeps the import from being dropped.
	return &served.inbox[0]
}

//go:wasmexport troupe_run
func run(length uint32) (outcome *byte) { return &served.run(length)[0] }
