package zset

// Index is a sorted set that is part of another value. The zero value is empty.
type Index struct{ large large }

// Set returns the index for reading.
func (x *Index) Set() Set { return Set{large: &x.large} }

// Size returns the bytes held.
func (x *Index) Size() int { return x.large.Size() }

// Put adds a member or changes its score, and returns the old score or 0.
func (x *Index) Put(e Element) (old float64) { return x.large.put(e) }

// Remove deletes a member, and reports whether it was there.
func (x *Index) Remove(member []byte) bool { return x.large.remove(member) }

// Copy returns an index that shares nothing with this one.
func (x *Index) Copy() Index { return Index{x.large.copy()} }

// Freeze returns a function that visits the elements as they are now, once, later and outside the slot's turn.
func (x *Index) Freeze() Walk { return x.large.freeze() }
