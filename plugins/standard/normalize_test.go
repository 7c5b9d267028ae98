package standard_test

import (
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

type reply = plugintest.Reply

// normalize removes from a reply what the command's traits say is unordered, random or timed.
func normalize(s shape, r reply) reply {
	switch {
	case r.Kind == '-' && strings.HasPrefix(r.Text, "ERR member "):
		r.Text = "ERR member" // Valkey ends the name at a zero byte.
	case r.Kind == '-':
	case s.is("unordered"):
		return r.Sorted()
	case s.is("pairs"):
		return r.SortedBy(2)
	case s.is("scan"):
		r.Items = []reply{r.Items[0], r.Items[1].Sorted()}
	case s.is("scanpairs"):
		r.Items = []reply{r.Items[0], r.Items[1].SortedBy(2)}
		if s.words[0] == "ZSCAN" {
			shortenScores(r.Items[1].Items)
		}
	case s.is("shape"):
		return blank(r)
	case s.is("timeless"):
		return without(r, clockFields, s.words[0] == "XPENDING")
	case s.is("streaminfo"):
		return without(r, clockFields+" "+estimatedFields, false)
	}
	return r
}

// unsignedZeros hides that a score of -0 keeps its sign in some of Valkey's forms only.
func unsignedZeros(r reply) reply {
	if r.Text == "-0" {
		r.Text = "0"
	}
	r.Items = slices.Clone(r.Items)
	for i, item := range r.Items {
		r.Items[i] = unsignedZeros(item)
	}
	return r
}

// shortenScores is for ZSCAN, where alone Valkey prints a large set's scores with 17 digits.
func shortenScores(pairs []reply) {
	for i := 1; i < len(pairs); i += 2 {
		if score, err := strconv.ParseFloat(pairs[i].Text, 64); err == nil {
			pairs[i].Text = strconv.FormatFloat(score, 'g', -1, 64)
		}
	}
}

// blank keeps only the kinds and lengths.
func blank(r reply) reply {
	r.Text, r.Items = "", slices.Clone(r.Items)
	for i, item := range r.Items {
		r.Items[i] = blank(item)
	}
	return r
}

const (
	// clockFields also has the figures that describe how a server stores a stream.
	clockFields = "idle inactive seen-time active-time radix-tree-keys radix-tree-nodes"
	// estimatedFields follow Redis 8, where Valkey's lag can even be negative.
	estimatedFields = "lag entries-read"
)

// without blanks fields of a reply about streams, and the times of pending
// entries. With rows, r is a list of those.
func without(r reply, fields string, rows bool) reply {
	r.Items = slices.Clone(r.Items)
	for i, item := range r.Items {
		name := r.Items[max(i-1, 0)].Text
		switch {
		case rows && len(item.Items) > 2:
			// The time stands before the delivery count, which is last.
			r.Items[i].Items = slices.Delete(slices.Clone(item.Items), len(item.Items)-2, len(item.Items)-1)
		case i%2 == 1 && slices.Contains(strings.Fields(fields), name):
			r.Items[i] = reply{Null: true}
		default:
			r.Items[i] = without(item, fields, name == "pending")
		}
	}
	return r
}

// alike reports whether two servers' replies to a command agree.
func alike(s shape, got, want reply) bool {
	if s.is("roughly") && got.Kind == ':' && want.Kind == ':' {
		// The two servers read their clocks at different moments.
		const slack = 60_000
		a, _ := strconv.ParseInt(got.Text, 10, 64)
		b, _ := strconv.ParseInt(want.Text, 10, 64)
		return a == b || min(a, b) > 0 && max(a-b, b-a) < slack
	}
	got, want = normalize(s, got), normalize(s, want)
	if len(s.words) > 0 && strings.Contains(s.words[0][:2], "Z") {
		got, want = unsignedZeros(got), unsignedZeros(want)
	}
	return equal(got, want)
}

// equal also tells a null string from a null array.
func equal(a, b reply) bool {
	return a.Kind == b.Kind && a.Null == b.Null && a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, equal)
}
