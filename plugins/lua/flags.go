package lua

import (
	"bytes"
	"strings"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// scriptFlags are what a script or a function says about itself.
type scriptFlags uint8

const (
	noWrites scriptFlags = 1 << iota
	allowOOM
	allowStale
	noCluster
	allowCrossSlot
	// undeclared marks a script without a shebang, whose commands are judged one by one.
	undeclared
)

// flagNames are in the order of the bits.
func flagNames() []string {
	return []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}
}

func parseFlag(name string) (scriptFlags, bool) {
	for bit, known := range flagNames() {
		if strings.EqualFold(name, known) {
			return 1 << bit, true
		}
	}
	return 0, false
}

func (f scriptFlags) names() []string {
	var names []string
	for bit, name := range flagNames() {
		if f&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// runFlags are those of every command that runs a script.
const runFlags = plugins.NoScript | plugins.SkipMonitor

// commandFlags tells the node how to run the script in the command args.
func (f scriptFlags) commandFlags(args [][]byte, readOnly bool) plugins.Flags {
	flags := runFlags
	switch {
	case readOnly || f&noWrites != 0:
		flags |= plugins.ReadOnly | plugins.AllowOOM
	case f&undeclared != 0:
		flags |= plugins.MayWrite
	case f&allowOOM != 0:
		flags |= plugins.Write | plugins.AllowOOM
	default:
		// Memory is checked once, so that the script does not stop halfway.
		flags |= plugins.Write | plugins.DenyOOM | plugins.AllowOOM
	}
	if f&allowStale != 0 {
		flags |= plugins.Stale
	}
	if f&allowCrossSlot != 0 || string(args[2]) == "0" {
		flags |= plugins.Exclusive
	}
	return flags
}

// check refuses what the node cannot tell from commandFlags.
func (f scriptFlags) check(c plugins.Call, readOnly bool) error {
	switch {
	case f&noCluster != 0 && !c.Standalone():
		return plugins.Error("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	case readOnly && f&(noWrites|undeclared) == 0:
		return plugins.Error("ERR Can not execute a script with write flag using *_ro command.")
	}
	return nil
}

func hasShebang(source []byte) bool { return bytes.HasPrefix(source, []byte("#!")) }

// cutShebang returns the words of the first line, and the rest. That starts
// with the line's end, so that line numbers stay true.
func cutShebang(source []byte) (words [][]byte, code []byte, ok bool) {
	end := bytes.IndexByte(source, '\n')
	if end < 0 {
		return nil, nil, false
	}
	words, ok = resp.SplitArgs(bytes.TrimSuffix(source[:end], []byte("\r")))
	return words, source[end:], ok && len(words) > 0
}

// parseScript splits an EVAL script into its flags and its code.
func parseScript(source []byte) (flags scriptFlags, code []byte, err error) {
	if !hasShebang(source) {
		return undeclared, source, nil
	}
	words, code, ok := cutShebang(source)
	if !ok {
		return 0, nil, plugins.Error("ERR Invalid script shebang")
	}
	if !plugins.Is(words[0], "#!lua") {
		return 0, nil, plugins.Errorf("ERR Could not find scripting engine '%.128s'", words[0][2:])
	}
	for _, word := range words[1:] {
		list, ok := strings.CutPrefix(string(word), "flags=")
		if !ok {
			return 0, nil, plugins.Errorf("ERR Unknown lua shebang option: %.128s", word)
		}
		for name := range strings.SplitSeq(list, ",") {
			flag, ok := parseFlag(name)
			if !ok && list != "" {
				return 0, nil, plugins.Errorf("ERR Unexpected flag in script shebang: %.128s", name)
			}
			flags |= flag
		}
	}
	return flags, code, nil
}
