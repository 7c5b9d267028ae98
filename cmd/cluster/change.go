package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

// reminderInterval is how often long work says that it is still going.
const reminderInterval = 5 * time.Second

// A planner returns errUsage if the operands do not fit.
type planner func(ctx context.Context, a *admin.Admin, operands []string) (admin.Plan, error)

func declareCreate(flags *flag.FlagSet, c console) action {
	replicas := flags.Int("replicas", 0, "the number of replicas for each master")
	return declareChange(flags, c, func(ctx context.Context, a *admin.Admin, operands []string) (admin.Plan, error) {
		if len(operands) == 0 {
			return nil, errUsage
		}
		return a.Create(ctx, operands, *replicas)
	})
}

func declareAdd(flags *flag.FlagSet, c console) action {
	master := flags.String("replica-of", "", "make it a replica of this `node`, given by address or id")
	return declareChange(flags, c, func(ctx context.Context, a *admin.Admin, operands []string) (admin.Plan, error) {
		if len(operands) != 2 {
			return nil, errUsage
		}
		return a.Add(ctx, operands[0], operands[1], *master)
	})
}

// declareOnNode declares a verb whose operands are a seed and a node.
func declareOnNode(plan func(a *admin.Admin, ctx context.Context, seed, node string) (admin.Plan, error)) func(*flag.FlagSet, console) action {
	return func(flags *flag.FlagSet, c console) action {
		return declareChange(flags, c, func(ctx context.Context, a *admin.Admin, operands []string) (admin.Plan, error) {
			if len(operands) != 2 || operands[1] == "" {
				return nil, errUsage
			}
			return plan(a, ctx, operands[0], operands[1])
		})
	}
}

func declareReplace(flags *flag.FlagSet, c console) action {
	return declareChange(flags, c, func(ctx context.Context, a *admin.Admin, operands []string) (admin.Plan, error) {
		if len(operands) != 3 || operands[1] == "" {
			return nil, errUsage
		}
		return a.Replace(ctx, operands[0], operands[1], operands[2])
	})
}

func declareRebalance(flags *flag.FlagSet, c console) action {
	return declareChange(flags, c, func(ctx context.Context, a *admin.Admin, operands []string) (admin.Plan, error) {
		if len(operands) != 1 {
			return nil, errUsage
		}
		return a.Rebalance(ctx, operands[0])
	})
}

// An outcome is what -json prints after a change.
type outcome struct {
	DryRun    bool       `json:"dry_run"`
	Steps     admin.Plan `json:"steps"`
	Completed int        `json:"completed"`
	Error     string     `json:"error,omitempty"`
}

func declareChange(flags *flag.FlagSet, c console, plan planner) action {
	r := declareRemote(flags, time.Hour)
	o := &outcome{Steps: admin.Plan{}}
	flags.BoolVar(&o.DryRun, "dry-run", false, "show the steps and change nothing")
	return func(ctx context.Context, operands []string) error {
		err := r.session(ctx, func(ctx context.Context, a *admin.Admin) error {
			p := startProgress(c)
			defer p.stop()
			steps, err := plan(ctx, a, operands)
			if o.Steps = append(o.Steps, steps...); err != nil || o.DryRun {
				return err
			}
			return o.run(ctx, p)
		})
		if err != nil {
			o.Error = err.Error()
		}
		return r.conclude(c.out, o, err, func() { o.print(c) })
	}
}

func (o *outcome) run(ctx context.Context, p *progress) error {
	err := o.Steps.Run(ctx, func(i int) {
		o.Completed = i
		p.begin(fmt.Sprintf("[%d/%d] %s", i+1, len(o.Steps), o.Steps[i]))
	})
	if err != nil {
		return fmt.Errorf("%w\n%d of %d steps are done; the same command resumes from there", err, o.Completed, len(o.Steps))
	}
	o.Completed = len(o.Steps)
	return nil
}

func (o *outcome) print(c console) {
	switch {
	case len(o.Steps) == 0:
		fmt.Fprintln(c.out, "Nothing to do.")
	case o.DryRun:
		for _, step := range o.Steps {
			fmt.Fprintln(c.out, "would", step)
		}
	default:
		fmt.Fprintln(c.out, "Done.")
	}
}

// progress prints each step as it begins, and reminders while it lasts.
type progress struct {
	out           io.Writer
	stopReminding func()
}

func startProgress(c console) *progress {
	p := &progress{out: c.progress}
	p.remind("inspecting the cluster and waiting for earlier moves")
	return p
}

func (p *progress) remind(doing string) {
	since := time.Now()
	p.stopReminding = wait.Every(reminderInterval, func() {
		fmt.Fprintf(p.out, "      %s (%s)\n", doing, time.Since(since).Round(time.Second))
	})
}

// begin returns once the step is printed, so that no change goes before its line.
func (p *progress) begin(step string) {
	p.stopReminding()
	fmt.Fprintln(p.out, step)
	p.remind("still going")
}

func (p *progress) stop() { p.stopReminding() }
