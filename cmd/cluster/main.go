// Command cluster is the operator's tool: it runs a local cluster, and inspects,
// reshapes, backs up and fills real ones. See docs/cluster-tool.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"

	"github.com/troupekv/troupe/actors/node/version"
	"github.com/troupekv/troupe/cmd/internal/admin"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
)

// A verb declares its flags and returns the function that carries it out.
type verb struct {
	name, operands, summary string
	declare                 func(*flag.FlagSet, console) action
}

type action func(ctx context.Context, operands []string) error

// A console keeps results, on out, apart from progress and errors.
type console struct{ out, progress io.Writer }

// errUsage makes the verb's usage follow the error.
var errUsage = errors.New("wrong arguments")

func verbs() []verb {
	return []verb{
		{"run", "[-- NODE-FLAGS]", "Run a throwaway cluster on this machine until Ctrl-C.", declareRun},
		{"status", "ADDRESS", "Show every node and shard, and exit with 1 if there is a problem.", declareStatus},
		{"create", "ADDRESS...", "Form a cluster of empty nodes. The first ones become masters.", declareCreate},
		{"add", "ADDRESS NEW-ADDRESS", "Join an empty node to the cluster.", declareAdd},
		{"drain", "ADDRESS NODE", "Move all of a master's slots to the other masters.", declareOnNode((*admin.Admin).Drain)},
		{"rebalance", "ADDRESS", "Give every master the same number of slots.", declareRebalance},
		{"failover", "ADDRESS NODE", "Make a replica the master of its shard, with nothing lost.", declareOnNode((*admin.Admin).Failover)},
		{"remove", "ADDRESS NODE", "Take a node, living or dead, out of the cluster.", declareOnNode((*admin.Admin).Remove)},
		{"replace", "ADDRESS NODE NEW-ADDRESS", "Give an empty node the place of another, and remove that.", declareReplace},
		{"backup", "ADDRESS DIR", "Save every shard's keys and libraries in a new directory.", declareBackup},
		{"restore", "ADDRESS PATH...", "Load backups or RDB files into a cluster of any size.", declareRestore},
		{"import", "ADDRESS SOURCE-ADDRESS", "Copy a live server or cluster, and follow it until the cut-over.", declareImport},
	}
}

func main() {
	logging.Disable() // the client library's notes repeat the errors that it returns
	// A reader of the output that has gone must not end the tool before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := execute(ctx, os.Args[1:], console{os.Stdout, os.Stderr})
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, args []string, c console) int {
	if len(args) == 0 {
		printVerbs(c.progress)
		return exitUsage
	}
	for _, v := range verbs() {
		if v.name == args[0] {
			return v.execute(ctx, args[1:], c)
		}
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		printVerbs(c.out)
		return exitOK
	}
	if slices.Contains([]string{"version", "-v", "-version", "--version"}, args[0]) {
		fmt.Fprintln(c.out, version.Line())
		return exitOK
	}
	if mayHoldPassword(args[0]) {
		fmt.Fprintln(c.progress, "troupe-cluster: unknown command")
	} else {
		fmt.Fprintf(c.progress, "troupe-cluster: unknown command %q\n", args[0])
	}
	printVerbs(c.progress)
	return exitUsage
}

func printVerbs(w io.Writer) {
	fmt.Fprint(w, "Usage: troupe-cluster COMMAND [FLAGS] ...\n\n")
	for _, v := range verbs() {
		fmt.Fprintf(w, "  %-33s %s\n", v.name+" "+v.operands, v.summary)
	}
	fmt.Fprint(w, "\nADDRESS is the host:port of any node. COMMAND -h lists the flags, and --version names this build.\n")
}

func (v verb) execute(ctx context.Context, args []string, c console) int {
	flags := flag.NewFlagSet(v.name, flag.ContinueOnError)
	flags.SetOutput(c.progress)
	flags.Usage = func() {
		fmt.Fprintf(c.progress, "Usage: troupe-cluster %s [FLAGS] %s\n%s\n\n", v.name, v.operands, v.summary)
		flags.PrintDefaults()
	}
	act := v.declare(flags, c)
	operands, err := parse(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	} else if err != nil {
		return exitUsage
	}
	if slices.ContainsFunc(v.nodesIn(flags, operands), mayHoldPassword) {
		err = fmt.Errorf("%w: an address is host:port alone, not a URL; a password is read from the environment", errUsage)
	} else if err = act(ctx, operands); err == nil {
		return exitOK
	}
	fmt.Fprintf(c.progress, "troupe-cluster %s: %v\n", v.name, err)
	if errors.Is(err, errUsage) {
		flags.Usage()
		return exitUsage
	}
	return exitFailed
}

// nodesIn returns the arguments that are addresses or ids.
func (v verb) nodesIn(flags *flag.FlagSet, operands []string) []string {
	switch v.name {
	case "run":
		return nil
	case "backup", "restore":
		return operands[:min(len(operands), 1)]
	case "add":
		return append(slices.Clip(operands), flags.Lookup("replica-of").Value.String())
	}
	return operands
}

// mayHoldPassword is true of URLs and connection strings, which errors would repeat, and of no address or id.
func mayHoldPassword(arg string) bool { return strings.ContainsAny(arg, "/@=, ") }

// parse accepts flags after operands too, so that a trailing -dry-run counts.
func parse(flags *flag.FlagSet, args []string) (operands []string, err error) {
	var literal []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if flags.NArg() == 0 {
			return append(operands, literal...), nil
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}
