package replication

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/transport/resp"
)

var errCopyRenewed = errors.New("this node's data has a new copy id")

// acknowledger tells the master how far this replica has come, for one connection.
//
// A proved link begins with "REPLCONF COPY <id>", and acknowledges each batch
// once it is stored. Any other reports what it has applied, when it is asked.
// Both report after each sync to disk, and every second to show that they are alive.
type acknowledger struct {
	link   *link
	proved bool
	// ended reports whether the connection has been given up, which closes it only a moment later.
	ended func() error

	mu     sync.Mutex
	copyID uint64
	// position and synced are what the master was last told.
	position, synced int64
	request          resp.Request
	buf              []byte
	// After an error the link's reader goes on, to apply all that the master sent before it went.
	failed bool
}

// OnStored has a replica acknowledge what its file has newly taken or synced. It does not block.
func (r *Replication) OnStored() { workers.Wake(r.stored) }

// begin sends the first acknowledgement, which starts the stream after a snapshot.
func (a *acknowledger) begin() {
	if a.proved {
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

// send acknowledges if asked, or if there is news that the master may be waiting for.
func (a *acknowledger) send(asked bool) {
	r := a.link.replication
	a.mu.Lock()
	defer a.mu.Unlock()
	var position int64
	if a.proved {
		position = r.Data.Watermark.Stored()
	} else {
		position = r.Data.Stream.Offset()
	}
	synced, filed := r.SyncedOffset()
	// The end is checked last, since a replica is no longer fenced once it is promoted.
	if news := a.proved && position > a.position || synced != a.synced; a.failed || !news && !asked || a.ended() != nil {
		return
	}
	a.position, a.synced = position, synced
	a.request.Reset().Text("REPLCONF", "ACK").Int(position)
	if filed {
		a.request.Text("FACK").Int(synced)
	}
	a.buf = a.request.AppendTo(a.buf[:0])
	a.failed = a.link.write(a.buf) != nil
}
