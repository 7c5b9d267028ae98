package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/transport/resp"
)

// ImportOptions say what Import copies, and when it ends.
type ImportOptions struct {
	Source     *admin.Admin
	SourceSeed string
	// Flush empties a target that has keys.
	Flush bool
	// CutOver closes, or has a value, when the user wants the import to end.
	CutOver <-chan struct{}
	// Pause is for how long the source then takes no writes.
	Pause time.Duration
}

// Import copies a live source and follows its writes. At the cut-over it stops the source's
// writes, and returns once the target has every one that was acknowledged.
func Import(ctx context.Context, a *admin.Admin, seed string, options ImportOptions, report Report) (totals Totals, err error) {
	im := &importer{ImportOptions: options, report: report}
	if im.sources, err = options.Source.Owners(ctx, options.SourceSeed); err != nil {
		return totals, fmt.Errorf("the source: %w", err)
	}
	if im.target, err = findTarget(ctx, a, seed); err != nil {
		return totals, err
	}
	before, err := im.prepareTarget(ctx)
	if err != nil {
		return totals, err
	}
	if err = im.beginImportMode(ctx); err == nil {
		err = im.run(ctx)
	}
	if err == nil {
		err = im.target.checkKept(ctx, before)
	}
	// These must happen after an interruption too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err != nil {
		err = errors.Join(err, im.resumeSource(ctx), errors.New("the source is as it was; to begin again, add -flush"))
	}
	if stuck := im.endImportMode(ctx); stuck != nil && err == nil {
		err = fmt.Errorf("%w\nthe import is whole, and the source takes no writes for %s; no key expires on a node until it has import-mode no", stuck, im.Pause)
	} else {
		err = errors.Join(err, stuck)
	}
	totals.Keys, _, _ = im.target.census(ctx) // It is only shown.
	totals.Libraries = len(im.target.admin.Client(im.target.owners[0].Addr).FunctionList(ctx, redis.FunctionListQuery{}).Val())
	return totals, err
}

type importer struct {
	ImportOptions
	sources []admin.Owner
	target  *target
	report  Report
	paused  bool
	// libraries holds the code of those that the target had, by name, unless they may be replaced.
	libraries map[string][]string
	// importing lists the target's nodes that were told to enter import mode.
	importing []string
	// keys counts those of the snapshots, and writes the commands since.
	keys, writes atomic.Int64
}

func (im *importer) prepareTarget(ctx context.Context) (before census, err error) {
	for _, source := range im.sources {
		for _, owner := range im.target.owners {
			if source.Run == owner.Run {
				return nil, errors.New("the source and the target are the same")
			}
		}
	}
	keys, before, err := im.target.baseline(ctx)
	if err == nil && !im.Flush {
		err = im.noteLibraries(ctx)
	}
	switch {
	case err != nil || keys == 0:
		return before, err
	case !im.Flush:
		return nil, fmt.Errorf("the target holds %d keys; -flush deletes them first", keys)
	}
	return before, im.target.onMasters(ctx, func(c *redis.Client) error { return c.FlushAll(ctx).Err() })
}

func (im *importer) noteLibraries(ctx context.Context) error {
	im.libraries = map[string][]string{}
	return im.target.onMasters(ctx, func(c *redis.Client) error {
		present, err := c.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
		for _, library := range present {
			im.libraries[library.Name] = append(im.libraries[library.Name], library.Code)
		}
		return err
	})
}

// loadLibrary is for one of a snapshot.
func (im *importer) loadLibrary(ctx context.Context, source string) error {
	if name := resp.LibraryName(source); slices.ContainsFunc(im.libraries[name], func(code string) bool { return code != source }) {
		return fmt.Errorf("the target has other code for the library %.128q; -flush replaces that", name)
	}
	return im.target.function(ctx, "LOAD", "REPLACE", source)
}

// beginImportMode keeps the target from expiring a key whose time the source has yet to extend. Replicas may become masters.
func (im *importer) beginImportMode(ctx context.Context) (err error) {
	im.importing, err = im.target.admin.Living(ctx, im.target.seed)
	for _, addr := range im.importing {
		err = errors.Join(err, im.setImportMode(ctx, addr, "yes"))
	}
	return err
}

// endImportMode tells every node that may be in it, even if the seed is gone or takes the node for dead.
func (im *importer) endImportMode(ctx context.Context) (all error) {
	var living []string
	for _, addr := range slices.Concat([]string{im.target.seed}, im.importing) {
		if living, all = im.target.admin.Living(ctx, addr); all == nil {
			break
		}
	}
	for _, addr := range living {
		all = errors.Join(all, im.setImportMode(ctx, addr, "no"))
	}
	for _, addr := range im.importing {
		// The cluster goes on without such a node, so it is no cause to fail.
		if !slices.Contains(living, addr) {
			if err := im.setImportMode(ctx, addr, "no"); err != nil {
				im.report(fmt.Sprintf("%v; repeat that if the node comes back", err))
			}
		}
	}
	return all
}

func (im *importer) setImportMode(ctx context.Context, addr, value string) error {
	if err := im.target.admin.Client(addr).ConfigSet(ctx, "import-mode", value).Err(); err != nil {
		return fmt.Errorf("CONFIG SET import-mode %s on %s: %w", value, addr, err)
	}
	return nil
}

func (im *importer) run(ctx context.Context) error {
	commands, err := loadCommands(ctx, im.target.admin.Client(im.target.seed))
	if err != nil {
		return err
	}
	following, stop := context.WithCancel(ctx)
	defer stop()
	group, following := errgroup.WithContext(following)
	var followers []*follower
	for _, source := range im.sources {
		f := newFollower(im, source, commands)
		followers = append(followers, f)
		group.Go(func() error {
			if err := f.follow(following); following.Err() == nil {
				return fmt.Errorf("following %s: %w", source.Addr, err)
			}
			return nil
		})
	}
	err = im.supervise(following, followers)
	stop()
	return cmp.Or(group.Wait(), context.Cause(ctx), err)
}

func (im *importer) supervise(ctx context.Context, followers []*follower) error {
	im.report("copying the source's keys")
	stop := im.report.during(func() string { return fmt.Sprintf("%d keys so far", im.keys.Load()) })
	err := im.catchUp(ctx, followers)
	if stop(); err != nil {
		return err
	}
	im.report("in sync, and following the source's writes until the cut-over")
	stop = im.report.during(func() string {
		behind, _ := im.behind(ctx, followers, nil) // A source that is gone ends its follower.
		return fmt.Sprintf("%d writes so far, %d bytes behind", im.writes.Load(), behind)
	})
	select {
	case <-im.CutOver:
	case <-ctx.Done():
	}
	stop()
	// The pause is the shorter for it.
	if err := im.catchUp(ctx, followers); err != nil {
		return err
	}
	im.report("pausing the source's writes")
	im.paused = true
	// The first master's pause runs while the others are being told.
	began := time.Now()
	if err := im.onSources(ctx, "CLIENT", "PAUSE", im.Pause.Milliseconds(), "WRITE"); err != nil {
		return err
	}
	if err := cmp.Or(im.catchUp(ctx, followers), im.Source.StillOwn(ctx, im.SourceSeed, im.sources)); err != nil {
		return err
	}
	if time.Since(began) >= im.Pause {
		return errors.New("the source's pause has ended before the target caught up")
	}
	return nil
}

func (im *importer) onSources(ctx context.Context, args ...any) (all error) {
	for _, source := range im.sources {
		if err := im.Source.Client(source.Addr).Do(ctx, args...).Err(); err != nil {
			all = errors.Join(all, fmt.Errorf("%s %s on %s: %w", args[0], args[1], source.Addr, err))
		}
	}
	return all
}

func (im *importer) resumeSource(ctx context.Context) error {
	if !im.paused {
		return nil
	}
	return im.onSources(ctx, "CLIENT", "UNPAUSE")
}

// catchUp returns once the target has all that the source had after its snapshots were loaded.
func (im *importer) catchUp(ctx context.Context, followers []*follower) error {
	goals := map[*follower]int64{}
	return wait.Until(ctx, func() error {
		behind, err := im.behind(ctx, followers, goals)
		if err == nil && behind > 0 {
			err = fmt.Errorf("the target is %d bytes behind", behind)
		}
		return err
	})
}

// behind sums up how far the followers are from their goals. It asks the source for those that goals lacks, and adds them unless that is nil.
func (im *importer) behind(ctx context.Context, followers []*follower, goals map[*follower]int64) (bytes int64, err error) {
	for _, f := range followers {
		applied := f.applied.Load()
		if applied < 0 {
			return bytes, fmt.Errorf("the snapshot of %s is not loaded", f.source.Addr)
		}
		goal, known := goals[f]
		if !known {
			info, err := admin.Fields(im.Source.Client(f.source.Addr).Info(ctx, "replication"))
			if err != nil {
				return bytes, err
			}
			if goal, err = strconv.ParseInt(info["master_repl_offset"], 10, 64); err != nil {
				return bytes, err
			}
			if goals != nil {
				goals[f] = goal
			}
		}
		bytes += max(goal-applied, 0)
	}
	return bytes, nil
}
