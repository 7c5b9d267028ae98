package sortedsets

import "github.com/troupekv/troupe/transport/resp"

// layout is how an array of elements is written.
type layout uint8

const (
	membersOnly layout = iota
	flat               // member, score, member, score
	nested             // an array for each element
)

func layoutFor(w *resp.Writer, withScores bool) layout {
	switch {
	case !withScores:
		return membersOnly
	case w.RESP3:
		return nested
	}
	return flat
}

func (l layout) begin(w *resp.Writer, elements int) {
	if l == flat {
		elements *= 2
	}
	w.Array(elements)
}

func (l layout) write(w *resp.Writer, member []byte, score float64) {
	if l == nested {
		w.Array(2)
	}
	w.Bulk(member)
	if l != membersOnly {
		w.Float(score)
	}
}

func writeScore(w *resp.Writer, score float64, found bool) {
	if found {
		w.Float(score)
	} else {
		w.Null()
	}
}
