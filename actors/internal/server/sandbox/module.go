package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/troupekv/troupe/plugins/wasm/abi"
)

const (
	pageSize = 64 << 10
	// startLimit is how long an instance may take to initialize and describe itself.
	startLimit = 10 * time.Second
)

// limits bound a module's instances.
type limits struct {
	time   func() time.Duration
	memory int64
}

// module is a compiled plugin with its instances. Each instance runs one call at a time.
type module struct {
	name, checksum string
	abi.Description
	limits limits
	log    hclog.Logger

	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	// idle has a place for each instance that may exist. It is nil until one is needed.
	idle chan *instance
	// spare has one more place, for actors' turns alone. A command that invokes a turn keeps its own instance meanwhile.
	spare  chan *instance
	closed atomic.Bool
}

// compile checks a module by starting its first instance.
func compile(ctx context.Context, name string, binary []byte, limits limits, log hclog.Logger) (m *module, err error) {
	metered, err := rewrite(binary)
	if err != nil {
		return nil, err
	}
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(uint32(limits.memory / pageSize)).WithDebugInfoEnabled(false)
	m = &module{
		name: name, checksum: checksumOf(binary), limits: limits, log: log,
		runtime: wazero.NewRuntimeWithConfig(ctx, config), idle: make(chan *instance, runtime.GOMAXPROCS(0)), spare: make(chan *instance, 1),
	}
	m.spare <- nil
	first, err := m.prepare(ctx, metered)
	if err != nil {
		return nil, errors.Join(err, m.runtime.Close(context.Background()))
	}
	m.Description = first.description
	for m.idle <- first; len(m.idle) < cap(m.idle); {
		m.idle <- nil
	}
	return m, nil
}

func (m *module) prepare(ctx context.Context, metered []byte) (first *instance, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("it cannot be compiled: %.200s", fmt.Sprint(reason))
		}
	}()
	// The system interface has no file, no socket and no sleep. Its calls are not metered, so each looks at the time.
	timed := experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener {
		return experimental.FunctionListenerFunc(func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
			instanceOf(ctx).checkTime()
		})
	})
	if _, err := wasi_snapshot_preview1.Instantiate(experimental.WithFunctionListenerFactory(ctx, timed), m.runtime); err != nil {
		return nil, err
	}
	i32, imports := api.ValueTypeI32, m.runtime.NewHostModuleBuilder(abi.Module)
	add := func(name string, run func(*instance, []uint64), params, results []api.ValueType) {
		call := func(ctx context.Context, stack []uint64) { run(instanceOf(ctx), stack) }
		imports.NewFunctionBuilder().WithGoFunction(api.GoFunc(call), params, results).Export(name)
	}
	add(abi.Receive, (*instance).receive, []api.ValueType{i32, i32}, nil)
	add(abi.Send, (*instance).send, []api.ValueType{i32, i32}, []api.ValueType{i32})
	add(abi.Tick, (*instance).tick, nil, []api.ValueType{i32})
	if _, err := imports.Instantiate(ctx); err != nil {
		return nil, err
	}
	if m.compiled, err = m.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, 1), metered); err != nil {
		return nil, err
	}
	return m.instantiate()
}

func (m *module) instantiate() (*instance, error) {
	in := &instance{module: m, deadline: time.Now().Add(startLimit)}
	in.ctx = context.WithValue(context.Background(), instanceKey{}, in)
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize").
		WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader).WithStderr(&in.lastWords)
	var err error
	if in.guest, err = m.runtime.InstantiateModule(in.ctx, m.compiled, config); err != nil {
		return nil, in.explain(err)
	}
	if err := in.describe(); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

// use runs a command's work on an instance.
func (m *module) use(work func(*instance) error) error { return m.useFrom(m.idle, <-m.idle, work) }

// useForTurn never depends on a command's end, since that may be waiting for the turn.
func (m *module) useForTurn(work func(*instance) error) error {
	select {
	case in := <-m.idle:
		return m.useFrom(m.idle, in, work)
	default:
	}
	select {
	case in := <-m.idle:
		return m.useFrom(m.idle, in, work)
	case in := <-m.spare:
		return m.useFrom(m.spare, in, work)
	}
}

// useFrom runs work on an instance, and puts that back in its place unless it has trapped.
func (m *module) useFrom(places chan<- *instance, in *instance, work func(*instance) error) (err error) {
	defer func() {
		if in != nil && in.broken {
			in.close()
			in = nil
		}
		places <- in
	}()
	if m.closed.Load() {
		return fmt.Errorf("plugin %s %w", m.name, errGone)
	}
	if in == nil {
		if in, err = m.instantiate(); err != nil {
			return fmt.Errorf("plugin %s cannot start: %w", m.name, err)
		}
	}
	return work(in)
}

// close waits for the calls that are running.
func (m *module) close() {
	m.closed.Store(true)
	for range cap(m.idle) {
		<-m.idle
	}
	<-m.spare
	_ = m.runtime.Close(context.Background()) // It only frees memory.
	m.spare <- nil
	for range cap(m.idle) {
		m.idle <- nil
	}
}
