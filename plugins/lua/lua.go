// Package lua is the scripting plugin: EVAL, SCRIPT, FUNCTION and FCALL.
//
// A script runs inside its slot's turn, on an interpreter taken from a pool,
// so scripts of different slots run in parallel. Code is compiled once and
// shared. What a script does is replicated; the script itself is not.
package lua

import (
	"math"
	"strconv"
	"sync/atomic"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

const highestMemoryLimit = 1 << 40

// New returns the scripting plugin.
func New() plugins.Plugin {
	p := &plugin{
		busyAfter:   setting.NewInt(5000, 0, math.MaxInt64),
		timeLimit:   setting.NewInt(120_000, 0, math.MaxInt64),
		memoryLimit: setting.NewBytes(512<<20, 16<<20, highestMemoryLimit),
		cacheLimit:  setting.NewBytes(128<<20, 1<<20, 1<<40),
	}
	p.catalog.Store(&catalog{})
	return p
}

type plugin struct {
	host plugins.Host

	busyAfter, timeLimit    *setting.Int
	memoryLimit, cacheLimit *setting.Int

	scripts scriptCache
	// catalog changes only while no other command runs.
	catalog atomic.Pointer[catalog]
	pool    pool
	slow    slowRuns
	stopped atomic.Bool
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:      "lua",
		Commands:  append(p.scriptCommands(), p.functionCommands()...),
		Libraries: p,
		Unguarded: true,
		Settings: []setting.Key{
			{
				Name: "busy-reply-threshold", Aliases: []string{"lua-time-limit"}, Value: p.busyAfter,
				Doc: "Milliseconds that a script may run before other clients are answered BUSY; 0 means never.",
			},
			{
				Name: "lua-max-run-time", Value: p.timeLimit,
				Doc: "Milliseconds after which a script that has not written is ended with an error; 0 means never.",
			},
			{Name: "lua-max-memory", Value: p.memoryLimit, Doc: "Memory that one run of a script may hold."},
			{
				Name: "lua-max-cache", Value: p.cacheLimit,
				Doc: "Total source length of the cached scripts, and separately of the function libraries.",
			},
		},
		Info: []plugins.InfoSection{
			{Name: "Memory", Fields: p.memoryInfo},
			{Name: "Stats", Fields: func(add func(name, value string)) {
				add("evicted_scripts", strconv.FormatInt(p.scripts.evicted.Load(), 10))
			}},
		},
	}
}

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	return nil
}

func (p *plugin) Stop() { p.stopped.Store(true) }

func (p *plugin) memoryInfo(add func(name, value string)) {
	count, size := p.scripts.usage()
	libraries := p.catalog.Load()
	interpreters, compiled := p.pool.live.Load()*runnerSize, int64(0)
	for _, lib := range libraries.libraries {
		compiled += int64(lib.chunk.Size())
	}
	add("used_memory_lua", strconv.FormatInt(interpreters, 10))
	add("used_memory_vm_eval", strconv.FormatInt(interpreters, 10))
	add("used_memory_vm_functions", strconv.FormatInt(compiled, 10))
	add("used_memory_vm_total", strconv.FormatInt(interpreters+compiled, 10))
	add("used_memory_scripts_eval", strconv.FormatInt(size, 10))
	add("number_of_cached_scripts", strconv.Itoa(count))
	add("number_of_functions", strconv.Itoa(len(libraries.functions)))
	add("number_of_libraries", strconv.Itoa(len(libraries.libraries)))
	add("used_memory_functions", strconv.FormatInt(libraries.size, 10))
	add("used_memory_scripts", strconv.FormatInt(size+libraries.size, 10))
}
