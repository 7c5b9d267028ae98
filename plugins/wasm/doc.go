// Package wasm makes a plugin a module that nodes load while they run, with PLUGIN LOAD.
// The plugin's own source stays as it is. Give it a program of three lines:
//
//	func init() { wasm.Serve(tally.New()) }
//
//	func main() {}
//
// and build that with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o tally.wasm
//
// A module has commands, types and durable actors. Its commands use only the keys that they
// declare, and change all of them or, after any error, none. It reaches no file and no network.
// A node runs several instances and replaces them at will, so package variables keep no state.
package wasm
