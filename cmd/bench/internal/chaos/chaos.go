// Package chaos inflicts faults on a cluster of real processes while clients
// write and read, and checks all that the clients were told.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/troupekv/troupe/cmd/internal/launch"
)

// NodeTimeout is the cluster-node-timeout of every node.
const NodeTimeout = 2 * time.Second

// Report is the outcome of a run.
type Report struct {
	Operations, Acknowledged, Lost int
	// Violations counts the keys whose history is not linearizable, and Undecided those that took too long to judge.
	Violations, Undecided int
	// Evidence describes the first few of both.
	Evidence []string
	// Unavailable is the time for which a slot took no writes, as a mean of the slots.
	Unavailable, LongestOutage time.Duration
}

// Sound reports whether every history is linearizable, with nothing lost.
func (r Report) Sound() bool { return r.Lost+r.Violations+r.Undecided == 0 }

// Run forms three shards of two nodes, and inflicts the faults in turn. In the spec's directory
// it leaves the nodes' files, faults.log and the histories in question. It calls begin before each fault.
// Even with an error, the report tells of the keys that had been checked.
func Run(ctx context.Context, spec launch.Spec, faults []Fault, begin func(i int)) (Report, error) {
	journal, err := os.Create(filepath.Join(spec.Dir, "faults.log"))
	if err != nil {
		return Report{}, err
	}
	defer journal.Close()
	a := newArena(log.New(journal, "", log.Ltime|log.Lmicroseconds))
	defer a.close()
	if err := a.start(ctx, spec); err != nil {
		return Report{}, err
	}
	w, err := startWorkload(ctx, a)
	if err != nil {
		return Report{}, err
	}
	defer w.stop()
	audit := newAuditor(a, spec.Dir)
	defer audit.reader.close()
	for i, f := range faults {
		begin(i)
		// These keys must outlast one more fault. Checking them then keeps memory bounded in a run of any length.
		full := w.takeFull()
		if err := a.suffer(ctx, f); err != nil {
			return audit.report, fmt.Errorf("fault %d, %s: %w", i+1, f, errors.Join(err, a.crashes()))
		}
		if err := audit.check(ctx, full); err != nil {
			return audit.report, err
		}
	}
	w.stop()
	audit.report.Unavailable, audit.report.LongestOutage = w.outages()
	err = audit.check(ctx, w.takeAll())
	return audit.report, errors.Join(err, a.crashes())
}
