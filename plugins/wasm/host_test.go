package wasm

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
)

func TestAMethodThatTheHostLacksIsNamed(t *testing.T) {
	for method := range reflect.TypeFor[plugins.Host]().Methods() {
		if _, spawns := reflect.TypeFor[plugins.Spawner]().MethodByName(method.Name); spawns || method.Name == "Logger" || method.Name == "Plugin" {
			continue
		}
		var args []reflect.Value
		for typ := range method.Type.Ins() {
			args = append(args, reflect.Zero(typ))
		}
		if method.Type.IsVariadic() {
			args = args[:len(args)-1]
		}
		err := describe(described{start: func(host plugins.Host) error {
			reflect.ValueOf(host).MethodByName(method.Name).Call(args)
			return nil
		}})
		require.EqualError(t, err, "Host."+method.Name+" is unsupported in a sandboxed plugin")
	}
}
