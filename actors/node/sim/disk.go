package sim

import (
	"strconv"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// snapshot is some data, and the history that it belongs to.
type snapshot struct {
	history string
	log     log
	// shard is the one whose keys these are.
	shard string
}

// files is what a machine keeps of a node's data.
type files struct {
	// A durable node has an append-only file. Any other restarts empty.
	durable bool
	policy  commitlog.SyncPolicy
	// written has been handed to the system, and only onDisk is sure to survive a power cut.
	written, onDisk snapshot
	copy            commitlog.Copy
	boots           int
}

// appender is a process's work on its file.
type appender struct {
	writing, syncing bool
	// rewrites counts full syncs, and rewriting is set until the file holds the last one's data.
	rewrites  int
	rewriting bool
}

func (n *node) boot() string { return strconv.Itoa(n.boots) }

// intact reports whether the node has the given copy, or will have it when it starts.
func (n *node) intact(copyID uint64) bool {
	return n.copy.ID == copyID && (n.process != nil || n.copy.Survived(n.boot()))
}

func (p *process) loadFile() {
	if !p.copy.Survived(p.boot()) && !(p.w.forgetfulCopies && p.copy.ID != 0) {
		p.renewCopy()
	}
	p.copy.Boot, p.copy.Durability = p.boot(), commitlog.Volatile
	if p.journaled = p.written.history != ""; !p.journaled {
		p.written.history = p.w.newHistory()
	}
	p.replace(p.written)
	p.onDisk = p.written
	if p.durable {
		p.copy.Durability = commitlog.Written
		if p.policy == commitlog.SyncAlways {
			p.copy.Durability = commitlog.Synced
		}
		p.reportFile()
		p.syncEverySecond()
	}
}

func (p *process) renewCopy() { p.copy.ID = p.w.rand.Uint64() | 1 }

func (p *process) reportFile() {
	file := commitlog.File{InUse: true, Written: int64(len(p.written.log)), Synced: int64(len(p.onDisk.log)), Policy: p.policy}
	if p.rewriting {
		file.Written, file.Synced = commitlog.Nothing, commitlog.Nothing
	}
	p.watermark.SetFile(file)
}

func (p *process) writeFile() {
	if !p.durable || p.writing {
		return
	}
	p.writing = true
	p.later(p.w.upTo(p.w.diskDelay/4), func() {
		if p.writing = false; !p.rewriting {
			p.written = p.snapshot()
			if p.reportFile(); p.watermark.SyncWanted() {
				p.syncFile()
			}
		}
	})
}

func (p *process) syncFile() {
	if !p.durable || p.syncing || p.rewriting || len(p.onDisk.log) == len(p.written.log) {
		return
	}
	p.syncing = true
	target, rewrites := p.written, p.rewrites
	p.later(p.w.upTo(p.w.diskDelay), func() {
		if p.syncing = false; rewrites == p.rewrites {
			p.onDisk = target
			p.reportFile()
		}
		if p.watermark.SyncWanted() {
			p.syncFile()
		}
	})
}

func (p *process) syncEverySecond() {
	p.syncFile()
	p.later(time.Second, p.syncEverySecond)
}

// rewriteFile follows a full sync. Until it ends, the file holds the old data.
func (p *process) rewriteFile() {
	if !p.durable {
		return
	}
	p.rewrites++
	p.rewriting = true
	p.reportFile()
	rewrites := p.rewrites
	p.later(p.w.upTo(8*p.w.diskDelay), func() {
		if rewrites == p.rewrites {
			p.rewriting, p.written, p.onDisk = false, p.snapshot(), p.snapshot()
			p.reportFile()
		}
	})
}

// loseUnsynced is what a power cut does to the file.
func (n *node) loseUnsynced() {
	n.boots++
	if kept := n.w.rand.IntN(2 * (len(n.written.log) - len(n.onDisk.log) + 1)); kept > 0 && len(n.onDisk.log)+kept <= len(n.written.log) {
		n.onDisk = snapshot{n.written.history, n.written.log[:len(n.onDisk.log)+kept], n.written.shard}
	}
	n.written = n.onDisk
	n.w.excuseLoss(n, n.shard, true)
}

// wipe loses all of the data's files.
func (n *node) wipe() {
	n.written, n.onDisk, n.copy.Durability = snapshot{}, snapshot{}, commitlog.Volatile
	n.w.excuseLoss(n, n.shard, false)
}
