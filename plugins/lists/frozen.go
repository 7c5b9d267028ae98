package lists

import (
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// freeze shares the chunks' buffers, which the chain copies before it next writes in one.
func freeze(v plugins.Value) plugins.Frozen {
	l := view(v).chain
	count, runs := l.count, make([][]byte, 0, 1+l.held/chunkGuess)
	for c := l.first; c != nil; c = c.next {
		c.shared, runs = true, append(runs, c.run().data)
	}
	return func(out *rdb.Encoder, _ func(func())) {
		out.Len(count)
		for i, data := range runs {
			for runs[i] = nil; len(data) > 0; {
				var element []byte
				element, data = cutFirst(data)
				out.Bytes(element)
			}
		}
	}
}

// chunkGuess is the size of a chunk under the default limit.
const chunkGuess = 8 << 10

// own must precede any write in the chunk's buffer.
func (c *chunk) own() {
	if c.shared {
		c.buf, c.shared = append(make([]byte, 0, cap(c.buf)), c.buf...), false
	}
}
