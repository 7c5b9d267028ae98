// Example is the plugin tally as a sandboxed module. Build and load it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o tally.wasm ./plugins/wasm/example
//	redis-cli -x PLUGIN LOAD tally < tally.wasm
package main

import (
	"github.com/troupekv/troupe/plugins/wasm"
	"github.com/troupekv/troupe/plugins/wasm/example/tally"
)

func init() { wasm.Serve(tally.New()) }

func main() {}
