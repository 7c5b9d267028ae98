package lua

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/lua/internal/extlib"
	"github.com/troupekv/troupe/plugins/lua/internal/stdlib"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
	"github.com/troupekv/troupe/transport/resp"
)

// FuzzScript compiles and runs any text. Whatever comes of that, the machine must run the next script.
func FuzzScript(f *testing.F) {
	cases, err := os.ReadFile("testdata/language.txt")
	require.NoError(f, err)
	for line := range strings.Lines(string(cases)) {
		if !strings.HasPrefix(line, "=> ") && !strings.HasPrefix(line, "#") {
			f.Add(line)
		}
	}
	next, err := vm.Compile(`local t = {}; for w in ("a b"):gmatch("%a") do t[#t + 1] = w end; return select(2, pcall(cjson.encode, t))`, "next")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, source string) {
		chunk, err := vm.Compile(source, "fuzz")
		if err != nil {
			return
		}
		polls := 0
		m := vm.New(func() error {
			if polls++; polls > 50 {
				return errTimeLimit
			}
			return nil
		})
		stdlib.Open(m)
		reset := extlib.Open(m)
		m.Globals.Freeze()
		run := func(chunk *vm.Chunk) (reply string) {
			var out resp.Writer
			m.Run(1<<20, func(th *vm.Thread) {
				result := th.Call(chunk.Function(th.Globals))
				th.Push(result)
				th.Collect()
				replier{th: th, out: &out}.value(result, 0)
			})
			return string(out.Bytes())
		}
		run(chunk)
		polls = 0
		reset()
		require.Equal(t, "$9\r\n[\"a\",\"b\"]\r\n", run(next))
	})
}
