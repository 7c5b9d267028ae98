package wasm

//go:wasmimport troupe_1 receive
func receiveInto(first *byte, length uint32)

//go:wasmimport troupe_1 send
func sendFrom(first *byte, length uint32) (answer uint32)

//go:wasmimport troupe_1 tick
func tick() uint32

//go:wasmexport troupe_run
func run(length uint32) {
	if length == 0 {
		tick() // The node adds the calls that matter. This one keeps the import from being dropped.
	}
	served.run(length)
}
