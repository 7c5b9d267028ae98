package chaos

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/troupekv/troupe/cmd/bench/internal/history"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

const mostEvidence = 5

// An auditor reads keys for the last time, and judges their histories.
type auditor struct {
	reader  *client
	journal *log.Logger
	dir     string
	report  Report
}

func newAuditor(a *arena, dir string) *auditor {
	return &auditor{reader: newClient(a, habit{timeout: NodeTimeout}), journal: a.journal, dir: dir}
}

func (a *auditor) check(ctx context.Context, keys []*key) error {
	for _, k := range keys {
		if err := a.readLast(ctx, k); err != nil {
			return fmt.Errorf("reading %s: %w", k.name, err)
		}
		v := history.Check(k.ops)
		a.report.Operations += len(k.ops)
		a.report.Acknowledged += v.Acknowledged
		a.report.Lost += v.Lost
		if v.Undecided {
			a.report.Undecided++
		} else if v.Unexplained != nil {
			a.report.Violations++
			a.journal.Printf("%s is not linearizable at: %s", k.name, v.Unexplained[len(v.Unexplained)-1])
		}
		if !v.Sound() && len(a.report.Evidence) < mostEvidence {
			if err := a.keepEvidence(k, v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *auditor) readLast(ctx context.Context, k *key) error {
	return wait.Within(ctx, patience, func(ctx context.Context) error {
		op, err := a.reader.perform(ctx, k.name, history.Op{Client: len(habits()), Verb: k.verbs[0]})
		if err == nil {
			k.ops = append(k.ops, op)
		}
		return err
	})
}

func (a *auditor) keepEvidence(k *key, v history.Verdict) error {
	path := filepath.Join(a.dir, fmt.Sprintf("history-%d.txt", len(a.report.Evidence)+1))
	finding := "No order of the operations explains the last of these:\n" + lines(v.Unexplained)
	if v.Undecided {
		finding = "The search for an order of the operations reached its bound.\n"
	}
	a.report.Evidence = append(a.report.Evidence,
		fmt.Sprintf("Key %s lost %d of %d acknowledged writes; its history is in %s.\n%s", k.name, v.Lost, v.Acknowledged, path, finding))
	return os.WriteFile(path, []byte(k.name+"\n"+lines(k.ops)), 0o600)
}

func lines(ops []history.Op) string {
	var text strings.Builder
	for _, op := range ops {
		fmt.Fprintln(&text, " ", op)
	}
	return text.String()
}
