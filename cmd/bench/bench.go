package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/troupekv/troupe/cmd/internal/launch"
)

// The first two contenders. Redis may follow.
const (
	troupe = iota
	valkey
)

type contender struct {
	name, path, version string
}

// overTCP reports whether the contender has a second bus transport to measure.
func (c contender) overTCP() bool { return strings.Contains(strings.ToLower(c.version), "troupe") }

type bench struct {
	options
	contenders []contender
	cores      cores
	dir        string
	table      *table
	status     *status
}

func newBench(o options, out, progress io.Writer) (b *bench, err error) {
	b = &bench{options: o}
	if b.contenders, err = findContenders(o); err != nil {
		return nil, err
	}
	if b.cores, err = pinClient(); err != nil {
		return nil, err
	}
	if b.dir, err = os.MkdirTemp("", "troupe-bench-"); err != nil {
		return nil, err
	}
	for _, c := range b.contenders {
		fmt.Fprintf(out, "- %s: `%s`\n", c.name, c.version)
	}
	fmt.Fprintf(out, "- %s keys, %d connections, median of %d slices of %s; servers on core %s, client on core %s\n\n",
		count(o.keys), connections, o.slices, o.slice, b.cores.server, b.cores.client)
	b.status = newStatus(progress)
	b.table = newTable(out, b.status, b.contenders)
	return b, nil
}

func findContenders(o options) (contenders []contender, err error) {
	if o.valkey == "" {
		if o.valkey, err = launch.ValkeyServer.Find(); err != nil {
			return nil, err
		}
	}
	contenders = []contender{{name: "Troupe", path: o.troupe}, {name: "Valkey", path: o.valkey}}
	if o.redis == "" {
		o.redis, _ = launch.Redis8Server.Find() // Without it, Valkey is the only peer.
	}
	if o.redis != "" {
		contenders = append(contenders, contender{name: "Redis", path: o.redis})
	}
	for i, c := range contenders {
		if contenders[i].version, err = launch.Version(c.path); err != nil {
			return nil, fmt.Errorf("cannot run %s: %w", c.name, err)
		}
	}
	return contenders, nil
}

func (b *bench) close() {
	b.status.clear()
	os.RemoveAll(b.dir)
}

func (b *bench) runGroup(ctx context.Context, g group) {
	limit := b.timeout + 2*time.Duration(len(b.contenders)+1)*b.soak
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("the group timed out"))
	defer cancel()
	if err := g.run(b, ctx); err != nil {
		b.table.fail(g.name, err)
	}
}

// spec runs a contender on the given cores, in a directory of its own.
func (b *bench) spec(c contender, cpus string, tune tuning) (launch.Spec, error) {
	dir, err := os.MkdirTemp(b.dir, c.name)
	return tune(c, launch.Spec{Path: c.path, Dir: dir, CPUs: cpus}), err
}

// perTransport measures every contender, and then Troupe again over raw TCP. It
// adds the rows of each transport, for which measure returns one figure each.
func (b *bench) perTransport(rows []row, measure func(c contender, flags ...string) ([]float64, error)) error {
	figures := make([][]float64, len(b.contenders))
	for i := len(b.contenders) - 1; i > troupe; i-- {
		var err error
		if figures[i], err = measure(b.contenders[i]); err != nil {
			return fmt.Errorf("%s: %w", b.contenders[i].name, err)
		}
	}
	transports := [][]string{{"NATS"}}
	if b.contenders[troupe].overTCP() {
		transports = append(transports, []string{"TCP", "--cluster-transport", "tcp"})
	}
	for _, t := range transports {
		var err error
		if figures[troupe], err = measure(b.contenders[troupe], t[1:]...); err != nil {
			b.table.fail(rows[0].name+", "+t[0], fmt.Errorf("Troupe: %w", err))
			continue
		}
		b.table.addAll(rows, ", "+t[0], figures)
	}
	return nil
}
