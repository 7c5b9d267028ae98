package lists

// chunk is one link of a chain: a run with spare room on both sides, so that
// pushing and popping at either end move nothing.
type chunk struct {
	prev, next *chunk
	buf        []byte // the elements are buf[start:]
	start      int
	count      int
	shared     bool // a snapshot may be reading buf
}

const chunkOverhead = 64

func (c *chunk) run() run { return run{data: c.buf[c.start:], count: c.count} }

func (c *chunk) size() int { return len(c.buf) - c.start }

// open makes a gap of n bytes at an offset, and returns it. The buffer
// outgrows maxBytes only if the data does.
func (c *chunk) open(at, n, maxBytes int) []byte {
	c.own()
	data := c.buf[c.start:]
	nearFront := at < len(data)-at
	switch {
	case nearFront && c.start >= n:
		c.start -= n
		copy(c.buf[c.start:], data[:at])
	case !nearFront && cap(c.buf)-len(c.buf) >= n:
		c.buf = c.buf[:len(c.buf)+n]
		copy(c.buf[c.start+at+n:], data[at:])
	default:
		c.makeRoom(n, maxBytes, nearFront)
		return c.open(at, n, maxBytes)
	}
	return c.buf[c.start+at:][:n]
}

// makeRoom puts all the spare room, at least n bytes, on one side.
func (c *chunk) makeRoom(n, maxBytes int, inFront bool) {
	data, buf := c.buf[c.start:], c.buf[:cap(c.buf)]
	need := len(data) + n
	if len(buf) < max(need, min(2*need, maxBytes)) {
		buf = make([]byte, max(need, min(4*need, maxBytes)))
	}
	c.start = 0
	if inFront {
		c.start = len(buf) - len(data)
	}
	c.buf = buf[:c.start+copy(buf[c.start:], data)]
}

// cut removes the bytes between two offsets by moving the shorter side.
func (c *chunk) cut(from, to int) {
	if from > 0 && to < c.size() {
		c.own()
	}
	data := c.buf[c.start:]
	if from < len(data)-to {
		copy(data[to-from:], data[:from])
		c.start += to - from
	} else {
		copy(data[from:], data[to:])
		c.buf = c.buf[:len(c.buf)-(to-from)]
	}
}
