package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/plugins/health"
)

func declareStatus(flags *flag.FlagSet, c console) action {
	r := declareRemote(flags, time.Hour)
	strict := flags.Bool("strict", false, "exit with 1 also if the cluster serves but would not survive the loss of one node")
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
			s = admin.Status{Members: []admin.Member{}, Shards: []admin.Shard{}, Problems: []string{err.Error()}, Risks: []string{}}
		}
		err = r.conclude(c.out, s, err, func() { printStatus(c.out, s) })
		if err == nil && (len(s.Problems) > 0 || *strict && !s.Healthy) {
			return errors.New("the cluster is not healthy")
		}
		return err
	}
}

func printStatus(w io.Writer, s admin.Status) {
	printNodes(w, s)
	printShards(w, s)
	printPlanner(w, s.Planner)
	for _, problem := range s.Problems {
		fmt.Fprintln(w, "Problem:", problem)
	}
	for _, risk := range s.Risks {
		fmt.Fprintln(w, "Risk:", risk)
	}
	if s.Healthy {
		fmt.Fprintln(w, "Healthy: all slots are served, all nodes agree, and any one node may be lost.")
	} else if len(s.Problems) == 0 {
		fmt.Fprintln(w, "At risk: all slots are served, but the cluster would not come through the loss of one node or zone unharmed.")
	}
}

func printPlanner(w io.Writer, p *health.Planner) {
	if p == nil {
		return
	}
	fmt.Fprintf(w, "Planner: keeps cluster-shards %d and cluster-replicas %d\n", p.Shards, p.Replicas)
	if p.Doing != "" {
		fmt.Fprintln(w, "Doing:", p.Doing)
	}
	if p.Waits != "" {
		fmt.Fprintln(w, "Waiting:", p.Waits)
	}
}

func printShards(w io.Writer, s admin.Status) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SHARD\tPROMISE\tCOMMIT LAG\tHELD NOW\tMEAN HOLD\tIN SYNC")
	for _, shard := range s.Shards {
		if s.Planner != nil && len(s.Member(shard.Master).Slots) == 0 {
			continue
		}
		var members []string
		for _, id := range shard.InSync {
			members = append(members, s.Member(id).Addr)
		}
		master := s.Member(shard.Master)
		figures := figuresOf(master, "%d B\t%d\t%s", shard.CommitLag, shard.Held, time.Duration(shard.HoldMicros)*time.Microsecond)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", master.Addr, cmp.Or(shard.Promise, "unknown"), figures, cmp.Or(strings.Join(members, " "), "none"))
	}
	table.Flush()
	fmt.Fprintln(w)
}

func printNodes(w io.Writer, s admin.Status) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	// Only a cluster that runs itself goes by zones.
	zoneColumn := func(text string) string {
		if s.Planner == nil {
			return ""
		}
		return cmp.Or(text, "-") + "\t"
	}
	fmt.Fprintln(table, "ADDRESS\tID\t"+zoneColumn("ZONE")+"ROLE\tSTATE\tKEYS\tOFFSET\tSLOTS")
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
		figures := figuresOf(m, "%d\t%d", m.Keys, m.Offset)
		fmt.Fprintf(table, "%s\t%.8s\t%s\t%s\t%s\t%s\n", m.Addr, m.ID, zoneColumn(m.Zone)+m.Role, state, figures, slots)
	}
	table.Flush()
	fmt.Fprintln(w)
}

// figuresOf formats columns, or fills them with dashes for a node that has not answered.
func figuresOf(m admin.Member, format string, figures ...any) string {
	if !m.Answered() {
		return "-" + strings.Repeat("\t-", len(figures)-1)
	}
	return fmt.Sprintf(format, figures...)
}
