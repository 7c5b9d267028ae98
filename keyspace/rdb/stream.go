package rdb

// StreamVersion returns which fields a Stream has. Version 1 is Redis 5's. Version 2
// adds the first id, the greatest deleted id, the entries added, and each group's
// entries read; Version10 files hold it. Version 3 adds each consumer's active time;
// Version11 files hold it. Later layouts read as version 3.
func (v *Value) StreamVersion() int {
	switch v.encoding {
	case typeStream1:
		return 1
	case typeStream2:
		return 2
	}
	return 3
}

// EndStreamGroup must be called after the consumers of each of a Stream's groups.
func (v *Value) EndStreamGroup() {
	if v.encoding == typeStream5 && v.in.length() != 0 {
		v.in.failf("it has entries released by XNACK, which is not supported")
	}
}

// endStream reads what Redis 8.6 added for idempotent producers.
func (v *Value) endStream() {
	if v.encoding != typeStream4 && v.encoding != typeStream5 {
		return
	}
	v.skipLengths(2) // How long, and how many, ids are remembered.
	if v.in.length() != 0 {
		v.in.failf("it has idempotent producers (XADD IDMP), which are not supported")
	}
	v.skipLengths(2) // Statistics.
}

func (v *Value) skipStream() {
	const idSize, timeSize = 16, 8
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
			v.in.take(timeSize * max(version-1, 1))
			v.repeat(func() { v.in.take(idSize) })
		})
		v.EndStreamGroup()
	})
	v.endStream()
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
