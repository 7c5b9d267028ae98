package dashboard

import (
	"cmp"
	"slices"
)

const (
	// mostReported exceeds mostShown because a command that leads on no node may lead in the sum.
	mostReported = 32
	mostShown    = 6
)

// traffic is the work of a node or of the cluster. All rates are per second.
type traffic struct {
	// Measured is false until there have been two readings.
	Measured bool `json:"measured"`
	// Rate counts the commands that went to a slot.
	Rate int64 `json:"rate"`
	// Heat divides Rate among equal runs of slots.
	Heat     [256]int64    `json:"heat"`
	Hottest  []hotSlot     `json:"hottest"`
	Commands []busyCommand `json:"commands"`
}

type hotSlot struct {
	Slot  int   `json:"slot"`
	Rate  int64 `json:"rate"`
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
}

type busyCommand struct {
	Name string `json:"name"`
	Rate int64  `json:"rate"`
	// Nanoseconds is the time that one second's calls took.
	Nanoseconds int64 `json:"nanoseconds"`
}

func (t *traffic) add(other *traffic) {
	t.Rate += other.Rate
	for i, rate := range other.Heat {
		t.Heat[i] += rate
	}
	for _, s := range other.Hottest {
		// A slot on the move is busy on two masters.
		if i := slices.IndexFunc(t.Hottest, func(h hotSlot) bool { return h.Slot == s.Slot }); i >= 0 {
			h := t.Hottest[i]
			t.Hottest[i] = hotSlot{s.Slot, h.Rate + s.Rate, h.Keys + s.Keys, h.Bytes + s.Bytes}
		} else {
			t.Hottest = append(t.Hottest, s)
		}
	}
	for _, c := range other.Commands {
		if i := slices.IndexFunc(t.Commands, func(b busyCommand) bool { return b.Name == c.Name }); i >= 0 {
			t.Commands[i].Rate += c.Rate
			t.Commands[i].Nanoseconds += c.Nanoseconds
		} else {
			t.Commands = append(t.Commands, c)
		}
	}
}

// rank keeps the n busiest slots and commands, in order.
func (t *traffic) rank(n int) {
	slices.SortFunc(t.Hottest, func(a, b hotSlot) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), a.Slot-b.Slot) })
	slices.SortFunc(t.Commands, func(a, b busyCommand) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Name, b.Name)) })
	t.Hottest = append([]hotSlot{}, t.Hottest[:min(n, len(t.Hottest))]...)
	t.Commands = append([]busyCommand{}, t.Commands[:min(n, len(t.Commands))]...)
}
