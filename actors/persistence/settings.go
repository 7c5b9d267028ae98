package persistence

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/plugins/setting"
)

// The values of appendfsync.
const (
	syncAuto        = "auto"
	syncAlways      = "always"
	syncEverySecond = "everysec"
	syncNever       = "no"
)

type settings struct {
	rules           *saveRules
	snapshotName    *setting.String
	stopOnSaveError *setting.Bool
	appendOnly      *appendOnly
	syncPolicy      *setting.Enum
	logName         *setting.String
	logDirName      *setting.String
	loadTruncated   *setting.Bool
	rewriteGrowth   *setting.Int
	rewriteMinSize  *setting.Int
	dropOthers      *setting.Bool
}

func newSettings() *settings {
	rules := &saveRules{}
	rules.list.Store(&[]saveRule{{3600, 1}, {300, 100}, {60, 10000}})
	return &settings{
		rules:           rules,
		snapshotName:    setting.NewString("dump.rdb", validFileName),
		stopOnSaveError: setting.NewBool(true),
		appendOnly:      &appendOnly{Bool: setting.NewBool(true), rules: rules},
		syncPolicy:      setting.NewEnum(syncAuto, syncAuto, syncEverySecond, syncAlways, syncNever),
		logName:         setting.NewString("appendonly.aof", validFileName),
		logDirName:      setting.NewString("appendonlydir", validFileName),
		loadTruncated:   setting.NewBool(true),
		rewriteGrowth:   setting.NewInt(100, 0, math.MaxInt32),
		rewriteMinSize:  setting.NewBytes(64<<20, 0, math.MaxInt64),
		dropOthers:      setting.NewBool(false),
	}
}

func (s *settings) policy() commitlog.SyncPolicy {
	switch s.syncPolicy.Get() {
	case syncAuto:
		return commitlog.SyncAuto
	case syncAlways:
		return commitlog.SyncAlways
	}
	return commitlog.SyncLater
}

func (k *Keeper) keys() []setting.Key {
	s := k.settings
	changed := func() error {
		k.saver.updateRefusal()
		return nil
	}
	return []setting.Key{
		{Name: "save", Value: s.rules, Multi: true, Apply: changed,
			Doc: `Pairs of seconds and changes: a snapshot is saved once both have been reached; "" saves none.`},
		{Name: "dbfilename", Value: s.snapshotName, Protected: true, Doc: "The snapshot's file in dir."},
		{Name: "stop-writes-on-bgsave-error", Value: s.stopOnSaveError, Apply: changed,
			Doc: "Refuse writes while there are save rules and the last background snapshot failed."},
		{Name: "appendonly", Value: s.appendOnly, Apply: k.journal.reconfigured,
			Doc: `Record every write in the append-only file. With save "" the default is no.`},
		{Name: "appendfsync", Value: s.syncPolicy, Apply: k.journal.reconfigured,
			Doc: "When the append-only file is synced: always (before each reply), everysec, no (left to the system), " +
				"or auto (always while the master is the only in-sync copy, and otherwise everysec)."},
		{Name: "appendfilename", Value: s.logName, Immutable: true, Doc: "How the names of the append-only files begin."},
		{Name: "appenddirname", Value: s.logDirName, Immutable: true, Doc: "The folder in dir that holds the append-only files."},
		{Name: "aof-load-truncated", Value: s.loadTruncated, Doc: "Cut off an unfinished last command or transaction at start, instead of stopping."},
		{Name: "auto-aof-rewrite-percentage", Value: s.rewriteGrowth,
			Doc: "Rewrite the append-only file when it has grown by this much since the last rewrite; 0 means never."},
		{Name: "auto-aof-rewrite-min-size", Value: s.rewriteMinSize, Doc: "The size below which the append-only file is not rewritten automatically."},
		{Name: dropKey, Value: s.dropOthers, Apply: k.giveUpUnplaced,
			Doc: "Delete the keys of a restored backup whose slots belong to other shards, though they may have no other copy."},
	}
}

func validFileName(name string) error {
	if !aof.IsFileName(name) {
		return errors.New("can't be a path, just a filename")
	}
	return nil
}

// appendOnly is the value of appendonly, whose default follows save.
type appendOnly struct {
	*setting.Bool
	rules  *saveRules
	stated atomic.Bool
}

func (a *appendOnly) Set(text string) error {
	a.stated.Store(true)
	return a.Bool.Set(text)
}

// Default implements config.Dependent.
func (a *appendOnly) Default() string {
	if a.rules.any() {
		return "yes"
	}
	return "no"
}

// settle follows the reading of the configuration. A later change of save leaves the file on or off.
func (a *appendOnly) settle() {
	if !a.stated.Load() {
		_ = a.Bool.Set(a.Default()) // It is yes or no.
	}
}

func (a *appendOnly) asked() bool { return a.stated.Load() && a.Get() }

type saveRule struct{ seconds, changes int64 }

// saveRules is the value of save.
type saveRules struct{ list atomic.Pointer[[]saveRule] }

func (r *saveRules) any() bool { return len(*r.list.Load()) > 0 }

func (r *saveRules) due(since time.Duration, changes int64) bool {
	return slices.ContainsFunc(*r.list.Load(), func(rule saveRule) bool {
		return changes >= rule.changes && int64(since.Seconds()) >= rule.seconds
	})
}

func (r *saveRules) String() string {
	var words []string
	for _, rule := range *r.list.Load() {
		words = append(words, strconv.FormatInt(rule.seconds, 10), strconv.FormatInt(rule.changes, 10))
	}
	return strings.Join(words, " ")
}

func (r *saveRules) Set(text string) error {
	var rules []saveRule
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		seconds, _ := strconv.ParseInt(pair[0], 10, 64)
		changes, err := strconv.ParseInt(pair[len(pair)-1], 10, 64)
		if len(pair) != 2 || err != nil || seconds < 1 || changes < 0 {
			return errors.New("Invalid save parameters")
		}
		rules = append(rules, saveRule{seconds, changes})
	}
	r.list.Store(&rules)
	return nil
}

// Add adds rules, except that an empty line removes those before it.
func (r *saveRules) Add(text string) error {
	if text != "" {
		text = r.String() + " " + text
	}
	return r.Set(text)
}
