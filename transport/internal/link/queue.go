package link

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"

	"github.com/troupekv/troupe/transport"
)

// batchBytes bounds one write, and so how long a control frame waits behind
// bulk frames that have already been taken from their queue.
const batchBytes = 128 << 10

type queue struct {
	frames [][]byte
	bytes  int64 // of frames, and of those taken but not yet Sent
}

func (q *queue) take() [][]byte {
	n := 0
	for size := 0; n < len(q.frames) && size < batchBytes; n++ {
		size += len(q.frames[n])
	}
	batch := q.frames[:n:n]
	q.frames = q.frames[n:]
	return batch
}

func (l *Link) Send(frame []byte, class transport.Class) {
	limit := l.hub.queueLimit()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	q := &l.queues[class]
	if q.bytes > 0 && q.bytes+int64(len(frame)) > limit {
		l.Fail(fmt.Errorf("%w: %d bytes are waiting and the limit is %d", transport.ErrOverflow, q.bytes, limit))
		return
	}
	q.frames = append(q.frames, frame)
	q.bytes += int64(len(frame))
	l.ready.Broadcast()
}

func (l *Link) Queued() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return 0
	}
	queued := l.queues[transport.Control].bytes + l.queues[transport.Bulk].bytes
	if l.downstream != nil {
		queued += l.downstream()
	}
	return queued
}

// CountDownstream adds to Queued the bytes that wait in a further queue.
func (l *Link) CountDownstream(queued func() int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.downstream = queued
}

// Await blocks until a frame of the class is queued or the link is down.
func (l *Link) Await(class transport.Class) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.await([]transport.Class{class})
	return err
}

func (l *Link) await(classes []transport.Class) (transport.Class, error) {
	for l.ctx.Err() == nil {
		for _, class := range classes {
			if len(l.queues[class].frames) > 0 {
				return class, nil
			}
		}
		l.ready.Wait()
	}
	return 0, context.Cause(l.ctx)
}

// Take waits for a batch of frames, from the first of the classes that has
// any. They count as queued until Sent is told of them.
func (l *Link) Take(classes ...transport.Class) ([][]byte, transport.Class, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	class, err := l.await(classes)
	if err != nil {
		return nil, 0, err
	}
	return l.queues[class].take(), class, nil
}

// Sent records that bytes which were taken have left.
func (l *Link) Sent(class transport.Class, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queues[class].bytes -= bytes
}

// Transmit writes the frames of the classes to w until it or the link fails.
func (l *Link) Transmit(w io.Writer, classes ...transport.Class) error {
	for {
		batch, class, err := l.Take(classes...)
		if err != nil {
			return err
		}
		// NATS and TLS would make a message or a record of each small frame.
		if len(batch) > 1 && len(batch[len(batch)-1]) < batchBytes {
			joined := bytes.Join(batch, nil)
			// The queue's array would keep them alive, outside its limit.
			clear(batch)
			batch = append(batch[:0], joined)
		}
		buffers := net.Buffers(batch)
		n, err := buffers.WriteTo(w)
		if err != nil {
			return err
		}
		l.Sent(class, n)
	}
}

func (l *Link) discardQueues() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queues = [2]queue{}
	l.ready.Broadcast()
}
