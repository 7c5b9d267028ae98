package feed

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// place is where a log sorts among those of its slot. Its key ends with it.
type place struct {
	era   uint64
	begun int64
}

func (p place) isAfter(other place) bool {
	return cmp.Or(cmp.Compare(p.era, other.era), cmp.Compare(p.begun, other.begun)) > 0
}

func (p place) isOfImport() bool { return p.era%2 == 1 }

// placeOf is zero for a key that no feed has named.
func placeOf(key string) place {
	eraText, timeText, _ := strings.Cut(key[strings.LastIndexByte(key, ':')+1:], "-")
	era, badEra := strconv.ParseUint(eraText, 16, 48)
	begun, badTime := strconv.ParseInt(timeText, 16, 60)
	if badEra != nil || badTime != nil {
		return place{}
	}
	return place{era, begun}
}

func (f *Feed) keyAt(slot int, p place) string {
	return fmt.Sprintf("%s{%s}:%012x-%014x", f.prefix, hashslot.TagOf(slot), p.era, p.begun)
}

// tail is the end of a slot's logs. It outlasts them, since those that have left for a target still come first.
type tail struct {
	last place
	// open is the key of the last log, if this node has begun it and still has it.
	open string
}

// follow takes a change of one of the slot's logs.
func (t tail) follow(l knownLog) tail {
	if l.place.isAfter(t.last) {
		return tail{last: l.place}
	}
	if l.key == t.open && l.size == 0 {
		t.open = ""
	}
	return t
}

// openLog returns the key to which a turn appends.
func (f *Feed) openLog(t exec.Turn) []byte {
	view, slot := f.data.View(), t.Slot()
	f.mu.Lock()
	defer f.mu.Unlock()
	end, importing := f.tails[slot], !view.Serves(slot)
	var last knownLog
	if logs := f.logs[slot]; len(logs) > 0 {
		last = logs[len(logs)-1]
	}
	if last.key == end.open && last.size > 0 && last.size < fullLog && !t.IsHeld([]byte(last.key)) && (!importing || last.isOfImport()) {
		return []byte(last.key)
	}
	era := end.last.era
	if owner := view.Owner(slot); owner != nil {
		era = max(era, 2*owner.ConfigEpoch) // After a restart, the tail may lack logs that have left.
	}
	if importing && last.isOfImport() {
		era, f.lastBegun = last.era, max(f.lastBegun, last.begun)
	} else if importing {
		era |= 1
	}
	next := f.begin(slot, era)
	f.tails[slot] = tail{next, f.keyAt(slot, next)}
	return []byte(f.tails[slot].open)
}

// begin returns a place that no log has had. The caller holds the lock.
func (f *Feed) begin(slot int, era uint64) place {
	f.lastBegun = max(f.lastBegun+1, f.tails[slot].last.begun+1, time.Now().UnixMicro())
	return place{era, f.lastBegun}
}

// admit keeps the logs of an importing node after those that a turn has brought from the source.
// Nobody has read its own yet, so they may change their names.
func (f *Feed) admit(t exec.Turn, writes []exec.Write) {
	arrived, own := f.sortOut(t.Slot(), writes)
	if arrived == nil || len(own) > 0 && own[0].era > arrived.era {
		return
	}
	era := (arrived.era + 1) | 1
	if len(own) == 0 && arrived.isOfImport() {
		// The log would pass for this node's own, so a blank one takes the last era.
		f.mu.Lock()
		key := f.keyAt(t.Slot(), f.begin(t.Slot(), era))
		f.mu.Unlock()
		t.Amend(func(c plugins.Call) { _ = appendTo(c, []byte(key), [][]byte{[]byte(blank)}) })
	}
	for _, l := range own {
		if from, to := []byte(l.key), []byte(f.keyAt(t.Slot(), place{era, l.begun})); !t.IsHeld(from) {
			t.Amend(func(c plugins.Call) { _ = rename(c, from, to) })
		}
	}
}

// sortOut returns the last of the logs that writes have stored, if any, and the importing node's own.
func (f *Feed) sortOut(slot int, writes []exec.Write) (arrived *place, own []knownLog) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.logs[slot] {
		switch {
		case slices.ContainsFunc(writes, func(w exec.Write) bool { return w.Database == 0 && string(w.Args[1]) == l.key }):
			arrived = &l.place
		case !l.isOfImport():
			own = nil
		case len(own) > 0 && own[0].era == l.era:
			own = append(own, l)
		default:
			own = []knownLog{l}
		}
	}
	return arrived, own
}
