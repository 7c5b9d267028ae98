package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/troupekv/troupe/cmd/bench/internal/chaos"
	"github.com/troupekv/troupe/cmd/internal/launch"
)

// fleetNames are the clusters that chaos can run: Troupe on each transport, and the other contenders.
var fleetNames = []string{"nats", "tcp", "valkey", "redis"}

func (o options) chaosSchedule() ([]chaos.Fault, error) {
	for name := range strings.SplitSeq(o.fleets, ",") {
		if !slices.Contains(fleetNames, name) {
			return nil, fmt.Errorf("-fleets: there is no fleet %q, only %s", name, strings.Join(fleetNames, ", "))
		}
	}
	faults, err := chaos.Schedule(strings.Split(o.faults, ","), max(1, int(o.soak/chaos.FaultLength)), o.seed)
	if err != nil {
		return nil, fmt.Errorf("-faults: %w", err)
	}
	return faults, nil
}

func chaosRows(faults int) []row {
	name := fmt.Sprintf("Chaos, %d faults: ", faults)
	return []row{
		{name: name + "operations checked", unit: "ops"},
		{name: name + "writes acknowledged", unit: "writes"},
		{name: name + "acknowledged and lost", unit: "writes", goal: under(0)},
		{name: name + "not linearizable", unit: "keys", goal: under(0)},
		{name: name + "unavailable, mean of slots", unit: "s"},
		{name: name + "longest outage", unit: "s"},
	}
}

func chaosFigures(r chaos.Report) []float64 {
	return []float64{
		float64(r.Operations), float64(r.Acknowledged), float64(r.Lost), float64(r.Violations),
		r.Unavailable.Seconds(), r.LongestOutage.Seconds(),
	}
}

// chaos gives every fleet the same faults. Only Troupe fails by losing something.
func (b *bench) chaos(ctx context.Context) error {
	faults, err := b.chaosSchedule()
	if err != nil {
		return err
	}
	rows, chosen := chaosRows(len(faults)), strings.Split(b.fleets, ",")
	figures := make([][]float64, len(b.contenders))
	for i, c := range b.contenders {
		figures[i] = slices.Repeat([]float64{math.NaN()}, len(rows))
		if i != troupe && slices.Contains(chosen, strings.ToLower(c.name)) {
			// Without the file, a kill of every node would lose nearly everything and hide the other losses.
			if report, err := b.runChaos(ctx, c, faults, false, "--appendonly", "yes"); err != nil {
				b.table.fail("Chaos, "+c.name, err)
			} else {
				figures[i] = chaosFigures(report)
			}
		}
	}
	transports := slices.DeleteFunc(chosen, func(name string) bool { return name != "nats" && name != "tcp" })
	if len(transports) == 0 {
		b.table.addAll(rows, "", figures)
	}
	for _, transport := range transports {
		suffix := ", " + strings.ToUpper(transport)
		report, err := b.runChaos(ctx, b.contenders[troupe], faults, true, "--cluster-transport", transport)
		if err == nil || errors.Is(err, errUnsound) {
			figures[troupe] = chaosFigures(report)
			b.table.addAll(rows, suffix, figures)
		}
		if err != nil {
			b.table.fail("Chaos"+suffix, err)
		}
		b.status.print(strings.Join(report.Evidence, ""))
	}
	return nil
}

var errUnsound = errors.New("the history is not shown to be linearizable")

// runChaos keeps the files of a run that fails.
func (b *bench) runChaos(ctx context.Context, c contender, faults []chaos.Fault, mustBeSound bool, flags ...string) (chaos.Report, error) {
	dir, err := os.MkdirTemp("", "troupe-chaos-")
	if err != nil {
		return chaos.Report{}, err
	}
	if c.name == "Redis" { // it has no MIGRATESLOTS
		faults = slices.DeleteFunc(slices.Clone(faults), chaos.Fault.MovesAtomically)
	}
	spec := launch.Spec{Path: c.path, Dir: dir, CPUs: b.cores.all, Flags: flags, Persist: true}
	report, err := chaos.Run(ctx, spec, faults, func(i int) { b.status.show("%s, fault %d: %s", c.name, i+1, faults[i]) })
	if err == nil && mustBeSound && !report.Sound() {
		err = errUnsound
	}
	if err == nil || errors.Is(ctx.Err(), context.Canceled) && report.Sound() {
		return report, errors.Join(err, os.RemoveAll(dir))
	}
	return report, fmt.Errorf("%w; the logs are in %s", err, dir)
}
