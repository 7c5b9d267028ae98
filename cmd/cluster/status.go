package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/troupekv/troupe/cmd/internal/admin"
)

func declareStatus(flags *flag.FlagSet, c console) action {
	r := declareRemote(flags)
	return func(ctx context.Context, operands []string) error {
		if len(operands) != 1 {
			return errUsage
		}
		var s admin.Status
		err := r.session(ctx, func(ctx context.Context, a *admin.Admin) (err error) {
			s, err = a.Status(ctx, operands[0])
			return err
		})
		if err != nil {
			s = admin.Status{Members: []admin.Member{}, Problems: []string{err.Error()}}
		} else if !r.json {
			printStatus(c.out, s)
		}
		if r.json {
			err = cmp.Or(err, printJSON(c.out, s))
		}
		if err == nil && !s.Healthy {
			return errors.New("the cluster is not healthy")
		}
		return err
	}
}

func printStatus(w io.Writer, s admin.Status) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ADDRESS\tID\tROLE\tSTATE\tKEYS\tOFFSET\tSLOTS")
	for _, m := range s.Members {
		state, slots := "ok", ""
		if m.Problem != "" {
			state = "problem"
		}
		if m.Master == "" {
			slots = "none"
		}
		if len(m.Slots) > 0 {
			slots = fmt.Sprintf("%d: %s", len(m.Slots), m.Slots)
		}
		fmt.Fprintf(table, "%s\t%.8s\t%s\t%s\t%d\t%d\t%s\n", m.Addr, m.ID, m.Role, state, m.Keys, m.Offset, slots)
	}
	table.Flush()
	fmt.Fprintln(w)
	for _, problem := range s.Problems {
		fmt.Fprintln(w, "Problem:", problem)
	}
	if s.Healthy {
		fmt.Fprintln(w, "Healthy: all slots are served and all nodes agree.")
	}
}
