package keyspace

// boxOverhead is the size of a box and of the pointer to it.
const boxOverhead = 88

// box holds, on the Go heap, what does not fit in a record.
type box struct {
	object Object
	value  []byte
	key    *[]byte // only if it is too long for the record
	timer  *timer  // only if a part of the object has an expiry
	size   int     // as last counted
	// frozen lists those who may still read the buffer of value.
	frozen *Frozen
}

// boxes numbers a table's boxes, since a record cannot hold a Go pointer.
type boxes struct {
	all    []*box
	vacant []uint32
	// timers is nil unless a part of some value has an expiry.
	timers *timers
}

// HasLargeValues reports whether any key or value lives on the Go heap.
func (t *Table) HasLargeValues() bool { return t.boxes != nil }

func (t *Table) addBox(b *box) uint32 {
	if t.boxes == nil {
		t.boxes = new(boxes)
	}
	set := t.boxes
	if last := len(set.vacant) - 1; last >= 0 {
		index := set.vacant[last]
		set.vacant, set.all[index] = set.vacant[:last], b
		return index
	}
	set.all = append(set.all, b)
	return uint32(len(set.all) - 1)
}

func (t *Table) dropBox(index uint32) {
	set := t.boxes
	t.dropTimer(set.all[index])
	t.account(-set.all[index].size)
	set.all[index] = nil
	set.vacant = append(set.vacant, index)
	if len(set.vacant) == len(set.all) {
		t.boxes = nil
	}
}

// measure brings the byte counts up to date with a box's contents.
func (t *Table) measure(b *box) {
	size := boxOverhead + cap(b.longKey()) + cap(b.value)
	if b.object != nil {
		size += b.object.Size()
	}
	t.account(size - b.size)
	b.size = size
}

func (b *box) longKey() []byte {
	if b.key == nil {
		return nil
	}
	return *b.key
}

// suits reports whether the box's buffer holds n bytes without much waste.
func (b *box) suits(n int) bool { return n <= cap(b.value) && n >= cap(b.value)/2 }
