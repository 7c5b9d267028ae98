package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/transfer"
)

// A copier returns the sentence that tells of its success, or errUsage if the operands do not fit.
type copier func(ctx context.Context, a *admin.Admin, operands []string, report transfer.Report) (transfer.Totals, string, error)

func declareTransfer(flags *flag.FlagSet, c console, copy copier) action {
	r := declareRemote(flags, 0)
	return func(ctx context.Context, operands []string) error {
		var result struct {
			transfer.Totals
			Error string `json:"error,omitempty"`
		}
		var sentence string
		err := r.session(ctx, func(ctx context.Context, a *admin.Admin) (err error) {
			result.Totals, sentence, err = copy(ctx, a, operands, func(line string) { fmt.Fprintln(c.progress, line) })
			return err
		})
		if err != nil {
			result.Error = err.Error()
		}
		return r.conclude(c.out, result, err, func() { fmt.Fprintln(c.out, sentence) })
	}
}

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func describeTotals(t transfer.Totals) string {
	text := fmt.Sprintf("%s and %s", counted(t.Keys, "key", "keys"), counted(int64(t.Libraries), "library", "libraries"))
	if t.Expired > 0 {
		text += ", without " + counted(t.Expired, "expired key", "expired keys")
	}
	return text
}

func declareBackup(flags *flag.FlagSet, c console) action {
	return declareTransfer(flags, c, func(ctx context.Context, a *admin.Admin, operands []string, report transfer.Report) (transfer.Totals, string, error) {
		if len(operands) != 2 {
			return transfer.Totals{}, "", errUsage
		}
		totals, err := transfer.Backup(ctx, a, operands[0], operands[1], report)
		return totals, fmt.Sprintf("Saved %s in %s.", describeTotals(totals), operands[1]), err
	})
}

func declareRestore(flags *flag.FlagSet, c console) action {
	var options transfer.RestoreOptions
	flags.BoolVar(&options.Overwrite, "overwrite", false, "replace the keys and libraries that the target has with other values")
	flags.BoolVar(&options.DryRun, "dry-run", false, "check the files and the target, and change nothing")
	return declareTransfer(flags, c, func(ctx context.Context, a *admin.Admin, operands []string, report transfer.Report) (transfer.Totals, string, error) {
		if len(operands) < 2 {
			return transfer.Totals{}, "", errUsage
		}
		totals, err := transfer.Restore(ctx, a, operands[0], operands[1:], options, report)
		if options.DryRun {
			return totals, "Would restore " + describeTotals(totals) + ".", err
		}
		return totals, "Restored " + describeTotals(totals) + ".", err
	})
}

func declareImport(flags *flag.FlagSet, c console) action {
	var options transfer.ImportOptions
	source := declareLogin(flags, "source-", "TROUPE_SOURCE_AUTH")
	flags.BoolVar(&options.Flush, "flush", false, "delete all keys of the target first, and replace its libraries of the same names")
	flags.DurationVar(&options.Pause, "pause", 24*time.Hour, "for how long the source takes no writes after the cut-over")
	atOnce := flags.Bool("cut-over", false, "cut over as soon as the target is in sync")
	return declareTransfer(flags, c, func(ctx context.Context, a *admin.Admin, operands []string, report transfer.Report) (totals transfer.Totals, _ string, err error) {
		if len(operands) != 2 || options.Pause < time.Millisecond {
			return totals, "", errUsage
		}
		if options.Source, err = source.connect(); err != nil {
			return totals, "", err
		}
		defer options.Source.Close()
		wish, cutOver := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
		defer cutOver()
		if *atOnce {
			cutOver()
		} else {
			report(fmt.Sprintf("To cut over, press Enter or run: kill -USR1 %d", os.Getpid()))
			// In the background, reading the keyboard then fails and does not suspend the import.
			signal.Ignore(syscall.SIGTTIN)
			go func() {
				if _, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
					cutOver()
				}
			}()
		}
		options.SourceSeed, options.CutOver = operands[1], wish.Done()
		totals, err = transfer.Import(ctx, a, operands[0], options, report)
		return totals, fmt.Sprintf("Imported %s. Point the clients at the target.\nThe source takes no writes for %s; CLIENT UNPAUSE on its masters ends that.",
			describeTotals(totals), options.Pause), err
	})
}
