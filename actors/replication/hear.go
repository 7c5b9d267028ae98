package replication

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const maxAckLength = 1 << 10

// standIn speaks for a proved replica to the watermark and the replication machine, for one link.
type standIn struct {
	// The lock is held while it speaks, so nothing follows the news of the link's end.
	mu            sync.Mutex
	linked, ended bool
	// copyID and stored belong to the goroutine that hears the replica.
	copyID uint64
	stored int64
}

func (f *feed) readAcks(unread []byte) error {
	var parser resp.Parser
	buf, space := append(make([]byte, 0, maxAckLength), unread...), make([][]byte, 0, 8)
	for {
		args, n, err := parser.Next(buf, space)
		switch {
		case err != nil:
			return err
		case n > 0:
			if err := f.hear(args); err != nil {
				return err
			}
			buf = buf[:copy(buf, buf[n:])]
			continue
		case len(buf) == cap(buf):
			return errors.New("it sent something other than acknowledgements")
		}
		n, err = f.conn.Read(buf[len(buf):cap(buf)])
		if buf = buf[:len(buf)+n]; err != nil {
			return err
		}
	}
}

// hear takes "REPLCONF ACK offset [FACK offset]" and "REPLCONF COPY id". Anything
// else, such as the blank lines of a replica that is loading, only shows that it is alive.
func (f *feed) hear(args [][]byte) error {
	r := f.replication
	switch {
	case len(args) < 3 || !plugins.Is(args[0], "replconf"):
	case plugins.Is(args[1], "ack"):
		return f.hearAck(args[2:])
	case plugins.Is(args[1], "copy") && f.standIn.copyID == 0:
		f.standIn.copyID, _ = strconv.ParseUint(string(args[2]), 10, 64) // Without one, its acknowledgement is refused.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f.heard = time.Now()
	return nil
}

func (f *feed) hearAck(args [][]byte) error {
	r, synced := f.replication, commitlog.Nothing
	position, ok := resp.ParseInt(args[0])
	if !ok {
		return fmt.Errorf("it acknowledged %.40q, which is no offset", args[0])
	}
	if len(args) == 3 && plugins.Is(args[1], "fack") {
		synced, _ = resp.ParseInt(args[2])
	}
	if f.node != "" {
		if err := f.vouch(position); err != nil {
			return err
		}
	}
	now := time.Now()
	r.mu.Lock()
	wasGood := f.online && now.Sub(f.heard) < time.Second
	if f.heard = now; f.cursor != nil {
		f.acked, f.synced = max(f.acked, position), synced
	}
	if !f.online && f.state == "online" {
		f.online = true
		close(f.loaded)
	}
	r.wakeWaiters()
	r.mu.Unlock()
	if !wasGood {
		r.reviewRefusals()
	}
	return nil
}

// vouch passes a proved replica's acknowledgement to the watermark.
func (f *feed) vouch(position int64) error {
	r, s := f.replication, &f.standIn
	s.mu.Lock()
	defer s.mu.Unlock()
	switch sent := f.sent.Load(); {
	case s.ended:
	case s.copyID == 0:
		return errors.New("it acknowledged before it named its copy")
	case sent == commitlog.Nothing || position > sent:
		return fmt.Errorf("it acknowledged the offset %d, which it has not been sent", position)
	case !s.linked:
		s.linked, s.stored = true, max(position, commitlog.Nothing)
		r.Data.Watermark.Acknowledge(f.node, s.stored)
		r.Tell(msg.ReplicaLinked{Node: f.node, Copy: s.copyID})
	case position > s.stored:
		s.stored = position
		r.Data.Watermark.Acknowledge(f.node, position)
	}
	return nil
}

// end breaks the link. Once it returns, no acknowledgement of this link counts.
func (f *feed) end(cause error) {
	f.cancel(cause)
	r, s := f.replication, &f.standIn
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.linked {
		r.Data.Watermark.Unlink(f.node)
		r.Tell(msg.ReplicaUnlinked{Node: f.node})
	}
	s.linked, s.ended = false, true
}
