package zset

import "slices"

// A node splits when it reaches one of these. The bound on bytes keeps an
// insertion cheap when members are long.
const (
	maxKeys      = 64
	maxLeafBytes = 8 << 10
)

// tree is a B+ tree whose inner nodes count the elements under each child,
// which gives ranks in logarithmic time. The zero value is empty.
type tree struct {
	root  node
	count int
}

// node is a leaf if it has no children, and its keys are then elements. In an
// inner node, key i is above all of child i and not above any of child i+1.
type node struct {
	keys     run
	children []child
}

type child struct {
	*node
	count int
}

// edges says on which of the tree's two sides a node or an element lies.
type edges uint8

const (
	lowEdge edges = 1 << iota
	highEdge
)

// insert adds an element that is not in the tree.
func (t *tree) insert(e Element) {
	t.count++
	if on := t.root.insert(e, lowEdge|highEdge); t.root.overfull() {
		old := t.root
		t.root = node{children: []child{{&old, t.count}}}
		t.root.splitChild(0, on)
	}
}

// remove deletes an element that is in the tree.
func (t *tree) remove(e Element) {
	t.root.remove(e)
	t.shrunk(1)
}

// removeRange deletes the elements of ranks from to to, excluding to. At least
// one must remain.
func (t *tree) removeRange(from, to int) {
	t.root.removeRange(from, to)
	t.shrunk(to - from)
}

func (t *tree) shrunk(by int) {
	t.count -= by
	for len(t.root.children) == 1 {
		t.root = *t.root.children[0].node
	}
}

// rank counts the elements before e, and e itself if inclusive is set.
func (t *tree) rank(e Element, inclusive bool) int {
	rank, n := 0, &t.root
	for !n.isLeaf() {
		i := n.keys.search(e, true)
		rank += total(n.children[:i])
		n = n.children[i].node
	}
	return rank + n.keys.search(e, inclusive)
}

func (t *tree) at(rank int) Element {
	n := &t.root
	for !n.isLeaf() {
		var i int
		i, rank = n.locate(rank)
		n = n.children[i].node
	}
	return n.keys.at(rank)
}

func total(children []child) (count int) {
	for _, c := range children {
		count += c.count
	}
	return count
}

func (n *node) isLeaf() bool { return len(n.children) == 0 }

func (n *node) overfull() bool {
	return n.keys.len() >= maxKeys || len(n.keys.members) > maxLeafBytes && n.isLeaf() && n.keys.len() > 1
}

// locate returns the child that holds a rank, and the rank within that child.
func (n *node) locate(rank int) (index, within int) {
	for rank >= n.children[index].count {
		rank -= n.children[index].count
		index++
	}
	return index, rank
}

// insert takes the edges of n, and returns those of e.
func (n *node) insert(e Element, on edges) edges {
	i := n.keys.place(e)
	if i > 0 {
		on &^= lowEdge
	}
	if i < n.keys.len() {
		on &^= highEdge
	}
	if n.isLeaf() {
		n.keys.insert(i, e)
		return on
	}
	c := &n.children[i]
	c.count++
	if on = c.insert(e, on); c.overfull() {
		n.splitChild(i, on)
	}
	return on
}

func (n *node) splitChild(i int, newest edges) {
	left := &n.children[i]
	var right child
	if left.isLeaf() {
		at := left.splitPoint(newest)
		n.keys.insert(i, separator(left.keys.at(at-1), left.keys.at(at)))
		right = child{&node{keys: left.keys.splitOff(at)}, left.count - at}
	} else {
		const at = maxKeys / 2
		n.keys.insert(i, left.keys.at(at-1))
		right = child{&node{left.keys.splitOff(at), slices.Clone(left.children[at:])}, total(left.children[at:])}
		left.keys.remove(at-1, at)
		left.children = slices.Delete(left.children, at, len(left.children))
	}
	left.count -= right.count
	n.children = slices.Insert(n.children, i+1, right)
}

// splitPoint halves a leaf. Elements that arrive in order, as times do, would
// leave every leaf half empty that way, so one on an edge starts a leaf alone.
func (n *node) splitPoint(newest edges) int {
	last := n.keys.len() - 1
	switch {
	case newest == highEdge:
		return last
	case newest == lowEdge:
		return 1
	case len(n.keys.members) <= maxLeafBytes:
		return n.keys.len() / 2
	}
	at := 1
	for at < last && n.keys.start(at) < len(n.keys.members)/2 {
		at++
	}
	return at
}

// separator returns the shortest key that is above low and not above high.
func separator(low, high Element) Element {
	if low.Score < high.Score {
		return Element{Score: high.Score}
	}
	shared := 0
	for shared < len(low.Member) && low.Member[shared] == high.Member[shared] {
		shared++
	}
	return Element{high.Member[:shared+1], high.Score}
}

func (n *node) remove(e Element) {
	if n.isLeaf() {
		n.keys.prefetch()
		i := n.keys.search(e, false)
		n.keys.remove(i, i+1)
		return
	}
	i := n.keys.search(e, true)
	if n.children[i].count == 1 {
		n.dropChild(i)
		return
	}
	n.children[i].count--
	n.children[i].remove(e)
	n.mergeIfSparse(i)
}

// removeRange must leave at least one element under n.
func (n *node) removeRange(from, to int) {
	if n.isLeaf() {
		n.keys.remove(from, to)
		return
	}
	for to > from {
		i, within := n.locate(from)
		c := &n.children[i]
		count := min(to-from, c.count-within)
		to -= count
		if count == c.count {
			n.dropChild(i)
			continue
		}
		c.count -= count
		c.removeRange(within, within+count)
		n.mergeIfSparse(i)
	}
}

func (n *node) dropChild(i int) {
	key := max(i-1, 0)
	n.keys.remove(key, key+1)
	n.children = slices.Delete(n.children, i, i+1)
}

// mergeIfSparse joins a sparse child with a neighbour that has room. If none
// has, the two are well filled on average, and nothing needs to move.
func (n *node) mergeIfSparse(i int) {
	if n.children[i].keys.len() < maxKeys/3 && (i == 0 || !n.merge(i-1)) && i < n.keys.len() {
		n.merge(i)
	}
}

// merge moves child i+1 into child i, if the result is not about to split.
func (n *node) merge(i int) bool {
	left, right := &n.children[i], n.children[i+1]
	if left.keys.len()+right.keys.len() > maxKeys*7/8 ||
		left.isLeaf() && len(left.keys.members)+len(right.keys.members) > maxLeafBytes*7/8 {
		return false
	}
	if !left.isLeaf() {
		left.keys.insert(left.keys.len(), n.keys.at(i))
		left.children = append(left.children, right.children...)
	}
	left.keys.extend(&right.keys, 0)
	left.count += right.count
	n.dropChild(i + 1)
	return true
}

// ascend yields the elements of ranks from to to, and reports whether to go on.
func (n *node) ascend(from, to int, yield func([]byte, float64) bool) bool {
	if n.isLeaf() {
		start := n.keys.start(from)
		for _, s := range n.keys.slots[from:to] {
			if !yield(n.keys.members[start:s.end], s.score) {
				return false
			}
			start = s.end
		}
		return true
	}
	i, within := n.locate(from)
	for left := to - from; left > 0; i, within = i+1, 0 {
		count := min(left, n.children[i].count-within)
		if !n.children[i].ascend(within, within+count, yield) {
			return false
		}
		left -= count
	}
	return true
}

// descend is ascend in reverse.
func (n *node) descend(from, to int, yield func([]byte, float64) bool) bool {
	if n.isLeaf() {
		for i := to - 1; i >= from; i-- {
			if !yield(n.keys.member(i), n.keys.slots[i].score) {
				return false
			}
		}
		return true
	}
	i, last := n.locate(to - 1)
	for left, end := to-from, last+1; ; i, end = i-1, n.children[i-1].count {
		count := min(left, end)
		if !n.children[i].descend(end-count, end, yield) {
			return false
		}
		if left -= count; left == 0 {
			return true
		}
	}
}
