package persistence

import (
	"bufio"
	"context"
	"errors"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

func (k *Keeper) debugReload(call plugins.Call) error {
	options := call.Args()[2:]
	if len(options) > 1 || len(options) == 1 && !plugins.Is(options[0], "nosave") {
		return errors.New("DEBUG RELOAD only supports the NOSAVE option")
	}
	save := len(options) == 0
	return call.Defer(func(ctx context.Context, reply *resp.Writer) error {
		reply.OK()
		return k.reload(ctx, save)
	})
}

// reload makes writes wait, so that none falls between the save and the load.
func (k *Keeper) reload(ctx context.Context, save bool) error {
	return k.saver.actor.do(ctx, func() error {
		e := k.Data
		if !save && e.IsReplica() {
			return errors.New("a replica takes its data only from its master")
		}
		defer e.Gate.Close(commitlog.Writes)()
		e.Gate.Drain()
		history, offset := e.Stream.Position()
		if save {
			if err := k.saver.save("reloading"); err != nil {
				return err
			}
		}
		file := knownSnapshot{Name: k.settings.snapshotName.Get()}
		var staged *snapshot.Staged
		err := k.readFile(k.path(file.Name), func(in *bufio.Reader) (err error) {
			if file.Fingerprint, err = k.fingerprint(k.path(file.Name)); err == nil {
				staged, err = e.Snapshots.Load(in, func(_, _ int64) error { return context.Cause(k.life) })
			}
			return err
		})
		if err == nil {
			err = k.swapIn(staged, history, offset, !save)
		}
		if err == nil && !save {
			file.Stamp = k.progress.now()
			k.identity.noteSnapshot(file)
		}
		return err
	})
}

// swapIn commits staged unless the stream has moved, as a master's does even through a closed gate.
func (k *Keeper) swapIn(staged *snapshot.Staged, history commitlog.History, offset int64, differs bool) (err error) {
	stream, runner := k.Data.Stream, k.Data.Exec.NewRunner(exec.Client{})
	moved := func() bool {
		now, end := stream.Position()
		return now.ID != history.ID || end != offset
	}
	if differs && !moved() {
		// This waits for the disk, so it cannot be done under the gate.
		if err = k.RenewCopy(); err != nil {
			staged.Discard()
			return err
		}
	}
	runner.Begin()
	runner.Exclusively(func() {
		if moved() {
			staged.Discard()
			err = errors.New("the replication stream moved during the reload; try again")
			return
		}
		err = runner.Install(staged, func() {
			if differs && stream.Active() {
				stream.Restart(commitlog.NewID(), offset)
			} else if differs {
				k.progress.replaced()
			}
		})
	})
	err = errors.Join(err, runner.End())
	if err == nil {
		k.saver.savedChanges.Store(k.Data.Counters.Changes())
	}
	return err
}
