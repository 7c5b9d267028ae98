package sorting

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/tiebreak"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/plugins/lists"
	"github.com/troupekv/troupe/plugins/sets"
)

// item is an element with what it is sorted by.
type item struct {
	element []byte
	// text is the weight of an ALPHA sort with BY. number is the weight of a
	// numeric sort, and otherwise 1 if text was found, so that the rest come first.
	text   []byte
	number float64
}

func compareWeights(a, b item) int {
	if a.number != b.number {
		return cmp.Compare(a.number, b.number)
	}
	return bytes.Compare(a.text, b.text)
}

func compare(a, b item) int {
	if order := compareWeights(a, b); order != 0 {
		return order
	}
	return bytes.Compare(a.element, b.element)
}

func run(c plugins.Call, mayStore bool) error {
	r, err := parse(c, mayStore)
	if err != nil {
		return err
	}
	source, err := c.Read(c.Args()[1], plugins.Any)
	if err != nil {
		return err
	}
	// A set has no order of its own, and what is stored or scripted should not depend on chance.
	if r.unsorted && source.Type() == sets.TypeName && (r.stores || !c.CanBlock()) {
		r.unsorted, r.alpha, r.by = false, true, nil
	}
	items, err := r.arrange(c, source)
	switch {
	case err != nil:
		return err
	case r.stores:
		return r.store(c, items)
	}
	return r.write(c, items)
}

// arrange returns the items that LIMIT keeps, in order.
func (r *request) arrange(c plugins.Call, source plugins.Value) ([]item, error) {
	n, err := length(source)
	if err != nil {
		return nil, err
	}
	from, to := r.window(n)
	switch {
	case r.unsorted && r.descending && source.Type() != sets.TypeName:
		items := collect(source, n-to, n-from)
		slices.Reverse(items)
		return items, nil
	case r.unsorted:
		return collect(source, from, to), nil
	}
	items := collect(source, 0, n)
	for i := range items {
		if err := r.weigh(c, &items[i]); err != nil {
			return nil, err
		}
	}
	if r.alpha && r.by != nil && c.Replaying() {
		r.sortAsRedis(items, to-from < n)
	} else if slices.SortFunc(items, compare); r.descending {
		slices.Reverse(items)
	}
	return items[from:to], nil
}

// sortAsRedis repeats an ALPHA sort with BY that Redis or Valkey has replicated
// as it came. They do not break ties by the element, and sort a part in another way than the whole.
func (r *request) sortAsRedis(items []item, partly bool) {
	order := compareWeights
	if r.descending {
		order = func(a, b item) int { return compareWeights(b, a) }
	}
	if partly {
		tiebreak.Sort(items, order)
	} else {
		slices.SortStableFunc(items, order)
	}
}

func length(source plugins.Value) (int, error) {
	switch source.Type() {
	case lists.Type:
		return lists.Len(source), nil
	case sets.TypeName:
		return sets.Len(source), nil
	case zset.TypeName, "":
		return zset.Of(source).Len(), nil
	}
	return 0, plugins.ErrWrongType
}

// collect copies the elements between two places in the source's own order.
func collect(source plugins.Value, from, to int) []item {
	items := make([]item, 0, to-from)
	var elements iter.Seq[[]byte]
	switch source.Type() {
	case lists.Type:
		elements = lists.Elements(source)
	case sets.TypeName:
		elements = sets.Members(source)
	default:
		for member := range zset.Of(source).Range(zset.Span{From: from, To: to}, false) {
			items = append(items, item{element: bytes.Clone(member)})
		}
		return items
	}
	place := 0
	for element := range elements {
		if place++; place > to {
			break
		}
		if place > from {
			items = append(items, item{element: bytes.Clone(element)})
		}
	}
	return items
}

func (r *request) weigh(c plugins.Call, it *item) (err error) {
	weight, found := it.element, !r.alpha
	if r.by != nil {
		if weight, found, err = r.by.lookup(c, it.element); err != nil {
			return err
		}
	}
	switch {
	case found && r.alpha:
		it.number, it.text = 1, weight
	case found && len(weight) > 0:
		if it.number, err = plugins.Float(bytes.TrimLeft(weight, " \t\n\v\f\r")); err != nil {
			return plugins.Error("ERR One or more scores can't be converted into double")
		}
	}
	return nil
}
