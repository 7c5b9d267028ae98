package rdb

// StreamVersion returns which fields a Stream has. Version 1 is Redis 5's. Version 2
// adds the first id, the greatest deleted id, the entries added, and each group's
// entries read; Version10 files hold it. Version 3 adds each consumer's active time;
// Version11 files hold it. Version 4 ends with the idempotent producers. Version 5, that of an
// ExtendedStream, ends each group with the entries that XNACK has released.
func (v *Value) StreamVersion() int {
	switch v.encoding {
	case typeStream1:
		return 1
	case typeStream2:
		return 2
	case typeStream3:
		return 3
	case typeStream4:
		return 4
	}
	return 5
}

func (v *Value) skipStream() {
	const timeSize = 8
	version := v.StreamVersion()
	v.repeat(func() { // Nodes: an id and a listpack.
		v.in.text(&v.buffer)
		v.in.text(&v.buffer)
	})
	v.skipLengths(3)
	if version >= 2 {
		v.skipLengths(5)
	}
	v.repeat(func() { // Groups.
		v.in.text(&v.buffer)
		v.skipLengths(min(version+1, 3))
		v.repeat(func() { // Pending entries.
			v.in.take(idSize + timeSize)
			v.in.length()
		})
		v.repeat(func() { // Consumers.
			v.in.text(&v.buffer)
			v.in.take(timeSize * min(max(version-1, 1), 2))
			v.repeat(func() { v.in.take(idSize) })
		})
		v.SkipReleased()
	})
	v.SkipProducers()
}

const idSize = 16

// SkipReleased reads past what follows the consumers of a Stream's group.
func (v *Value) SkipReleased() {
	if v.StreamVersion() >= 5 {
		v.repeat(func() { v.in.take(idSize) })
	}
}

// SkipProducers reads past what follows a Stream's groups.
func (v *Value) SkipProducers() {
	if v.StreamVersion() < 4 {
		return
	}
	v.skipLengths(2) // How long, and how many, ids are remembered.
	v.repeat(func() {
		v.in.text(&v.buffer)
		v.repeat(func() {
			v.in.text(&v.buffer)
			v.skipLengths(2)
		})
	})
	v.skipLengths(2) // Statistics.
}

// repeat reads a count, and calls read that many times.
func (v *Value) repeat(read func()) {
	for n := v.in.length(); n > 0 && v.in.err == nil; n-- {
		read()
	}
}

func (v *Value) skipLengths(n int) {
	for range n {
		v.in.length()
	}
}
