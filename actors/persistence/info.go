package persistence

import (
	"strconv"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
)

func (k *Keeper) info(add func(name, value string)) {
	number := func(name string, n int64) { add(name, strconv.FormatInt(n, 10)) }
	number("loading", oneIf(k.Data.Exec.Refusal(exec.Loading) != nil))
	if began := k.loading.began.Load(); began != 0 {
		l, spent := &k.loading, time.Since(time.Unix(0, began))
		total, done := l.total.Load(), l.done.Load()
		number("loading_start_time", time.Unix(0, began).Unix())
		number("loading_total_bytes", total)
		number("loading_loaded_bytes", done)
		add("loading_loaded_perc", strconv.FormatFloat(l.percent(), 'f', 2, 64))
		number("loading_eta_seconds", int64(spent.Seconds()*float64(total-done)/float64(max(done, readBufferSize))))
	}

	save := k.saver.job.status()
	number("rdb_changes_since_last_save", k.saver.unsavedChanges())
	number("rdb_bgsave_in_progress", oneIf(save.busy()))
	number("rdb_last_save_time", k.saver.lastSaved().Unix())
	add("rdb_last_bgsave_status", okUnless(save.err))
	number("rdb_last_bgsave_time_sec", save.lastSeconds())
	number("rdb_current_bgsave_time_sec", save.currentSeconds())
	number("rdb_saves", save.runs)
	number("rdb_last_load_keys_loaded", k.loading.keys.Load())

	// The order matters: a rewrite that is turning the file on stops running only after the file is in use.
	_, inUse := k.Synced()
	rewrite, enabled := k.journal.job.status(), k.settings.appendOnly.Get()
	number("aof_enabled", oneIf(enabled))
	number("aof_rewrite_in_progress", oneIf(rewrite.running || (rewrite.requested || enabled && !inUse) && rewrite.err == nil))
	number("aof_rewrite_scheduled", oneIf(!rewrite.running && (rewrite.requested || enabled && !inUse)))
	number("aof_last_rewrite_time_sec", rewrite.lastSeconds())
	number("aof_current_rewrite_time_sec", rewrite.currentSeconds())
	add("aof_last_bgrewrite_status", okUnless(rewrite.err))
	number("aof_rewrites", rewrite.runs)
	number("aof_rewrites_consecutive_failures", rewrite.failures)
	add("aof_last_write_status", okUnless(k.progress.failure()))
	if enabled {
		number("aof_current_size", k.journal.size.Load())
		number("aof_base_size", k.journal.baseSize.Load())
	}
}

// ResetStats sets the counts of snapshots and rewrites to zero.
func (k *Keeper) ResetStats() {
	k.saver.job.resetRuns()
	k.journal.job.resetRuns()
}

func okUnless(err error) string {
	if err != nil {
		return "err"
	}
	return "ok"
}

func (s jobState) lastSeconds() int64 {
	if s.ended.IsZero() {
		return -1
	}
	return int64(s.took.Seconds())
}

func (s jobState) currentSeconds() int64 {
	if !s.running {
		return -1
	}
	return int64(time.Since(s.began).Seconds())
}
