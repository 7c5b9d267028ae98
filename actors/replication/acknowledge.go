package replication

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/transport/resp"
)

var errCopyRenewed = errors.New("this node's data has a new copy id")

// acknowledger tells the master how far this replica has come, for one connection.
//
// A proved link begins with "REPLCONF COPY <id>", and acknowledges each batch
// once it is stored. Any other reports what it has applied, when it is asked.
// Both report every second, to show that they are alive.
type acknowledger struct {
	link   *link
	proved bool

	mu      sync.Mutex
	copyID  uint64
	last    int64
	request resp.Request
	buf     []byte
	// After an error the link's reader goes on, to apply all that the master sent before it went.
	failed bool
}

// Acknowledge has a replica report its offsets to its master now, as after a sync to disk. It does not block.
func (r *Replication) Acknowledge() { signal(r.ackDue) }

// OnStored has a replica acknowledge what its file has newly taken. It does not block.
func (r *Replication) OnStored() { signal(r.stored) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// begin sends the first acknowledgement, which starts the stream after a snapshot.
func (a *acknowledger) begin() {
	if a.last = commitlog.Nothing; a.proved {
		a.copyID = a.link.replication.Copy()
		a.failed = a.link.write(resp.AppendCommand(nil, "REPLCONF", "COPY", strconv.FormatUint(a.copyID, 10))) != nil
	}
	a.send(true)
}

// run sends the acknowledgements that the applying goroutine does not.
func (a *acknowledger) run(ctx context.Context) error {
	r := a.link.replication
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		select {
		case <-r.stored:
			a.send(false)
		case <-r.ackDue:
			a.send(true)
		case <-second.C:
			if a.proved && r.Copy() != a.copyID {
				return errCopyRenewed
			}
			a.send(true)
		case <-ctx.Done():
			return nil
		}
	}
}

// send acknowledges if a proved link has stored more, or if asked.
func (a *acknowledger) send(asked bool) {
	if !a.proved && !asked {
		return
	}
	r := a.link.replication
	a.mu.Lock()
	defer a.mu.Unlock()
	var position int64
	if a.proved {
		position = r.Engine.Watermark.Stored()
	} else {
		position = r.Engine.Stream.Offset()
	}
	if a.failed || position <= a.last && !asked {
		return
	}
	a.last = position
	a.request.Reset().Text("REPLCONF", "ACK").Int(position)
	if synced, ok := r.SyncedOffset(); ok {
		a.request.Text("FACK").Int(synced)
	}
	a.buf = a.request.AppendTo(a.buf[:0])
	a.failed = a.link.write(a.buf) != nil
}
