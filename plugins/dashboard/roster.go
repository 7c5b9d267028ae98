package dashboard

import (
	"hash/crc32"
	"slices"
	"sync"
)

// hues is the number of colours that the page has for shards.
const hues = 8

// roster keeps each shard's place and colour while slots, masters and other shards come and go.
type roster struct {
	mu    sync.Mutex
	seats map[string]seat
	next  int
}

type seat struct{ place, hue int }

// arrange colours the shards, and puts newcomers after the others.
func (r *roster) arrange(shards []shard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seats := map[string]seat{}
	var uses [hues]int
	var newcomers []string
	for _, sh := range shards {
		known, seated := r.seats[sh.ID]
		if seated {
			uses[known.hue]++
		} else {
			known.place, r.next, newcomers = r.next, r.next+1, append(newcomers, sh.ID)
		}
		seats[sh.ID] = known
	}
	// Going by ids alone gives the same colours on other nodes, and after a restart.
	slices.Sort(newcomers)
	for _, id := range newcomers {
		hue := int(crc32.ChecksumIEEE([]byte(id)) % hues)
		for uses[hue] > slices.Min(uses[:]) {
			hue = (hue + 1) % hues
		}
		uses[hue]++
		seats[id] = seat{seats[id].place, hue}
	}
	r.seats = seats
	for i := range shards {
		shards[i].Hue = seats[shards[i].ID].hue
	}
	slices.SortFunc(shards, func(a, b shard) int { return seats[a.ID].place - seats[b.ID].place })
}
