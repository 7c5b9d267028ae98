package sandbox

import (
	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/meter"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/tune"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// rewrite returns a module as it is compiled: tuned, and then metered.
func rewrite(binary []byte) ([]byte, error) {
	module, err := bytecode.Parse(binary)
	if err != nil {
		return nil, err
	}
	fuel, err := meter.New(module, abi.Module, abi.Tick)
	if err != nil {
		return nil, err
	}
	err = module.Edit(func(f *bytecode.Function) error {
		tune.Function(f)
		return fuel.Add(f)
	})
	return module.Encode(), err
}
