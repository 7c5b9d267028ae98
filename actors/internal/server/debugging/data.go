package debugging

import (
	"fmt"
	"math"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// inspect passes fn a key as it is stored: expired or not, and in any slot.
func inspect(c plugins.Call, key []byte, fn func(plugins.Value) error) (err error) {
	exec.RunnerOf(c).Visit(hashslot.Of(key), func(t exec.Turn) { err = fn(t.In(c.Database()).Stored(key)) })
	return err
}

func (s *Service) object(c plugins.Call) error {
	return inspect(c, c.Args()[2], func(v plugins.Value) error {
		if !v.Exists() {
			return plugins.ErrNoSuchKey
		}
		const envelope = 1 + 2 + 8 // A payload's type, version and checksum.
		text := fmt.Sprintf("Value refcount:1 encoding:%s serializedlength:%d", v.Encoding(), len(c.Dump(v))-envelope)
		if seconds, known := v.Idle(); known {
			text += fmt.Sprintf(" lru_seconds_idle:%d", seconds)
		}
		c.Reply().Status(text)
		return nil
	})
}

func (s *Service) populate(c plugins.Call) error {
	args := c.Args()
	if len(args) > 5 {
		return plugins.ErrWrongArity
	}
	count, err := upTo(args[2], math.MaxInt32)
	prefix, size := []byte("key"), 0
	if len(args) > 3 {
		prefix = args[3]
	}
	if len(args) > 4 && err == nil {
		size, err = upTo(args[4], s.host.MaxBulkLen())
	}
	if err != nil {
		return err
	}
	var reply resp.Writer
	setnx := [][]byte{[]byte("SETNX"), nil, make([]byte, size)}
	for i := range count {
		setnx[1] = fmt.Appendf(setnx[1][:0], "%s:%d", prefix, i)
		if !s.Data.View().Serves(hashslot.Of(setnx[1])) {
			continue
		}
		// The text never gets shorter, so what follows it stays zero.
		if setnx[2] = fmt.Appendf(setnx[2][:0], "value:%d", i); size > 0 {
			setnx[2] = setnx[2][:size]
		}
		if err := c.Invoke(&reply, setnx); err != nil {
			return err
		}
		reply.Truncate(0)
	}
	c.Reply().OK()
	return nil
}

func upTo(arg []byte, limit int64) (int, error) {
	n, err := plugins.Int(arg)
	if n < 0 || n > limit {
		return 0, fmt.Errorf("value is out of range, must be between 0 and %d", limit)
	}
	return int(n), err
}
