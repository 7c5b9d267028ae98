package session

import (
	"net"
	"time"

	"github.com/troupekv/troupe/actors/internal/server/clients"
)

const (
	// writeChunks and writeBytes bound one write, which keeps the count of unsent bytes current.
	writeChunks = 64
	writeBytes  = 1 << 20
)

// chunk is bytes that the socket has yet to take.
type chunk struct {
	data []byte
	// A chunk either has memory bytes to itself, or is part of a shared message.
	memory int
	shared *clients.Message
}

// enqueue leaves a chunk to a goroutine that waits for the socket.
func (s *Session) enqueue(c chunk) {
	s.extendQueue(len(c.data), func(o *output) {
		o.queue, o.queueMemory = append(o.queue, c), o.queueMemory+int64(c.memory)
		if c.shared != nil && c.shared.Queues.Add(1) == 1 {
			s.server.data.Memory.Clients.Add(int64(cap(c.shared.Encoded)))
		}
	})
}

// enqueueCopy is enqueue for bytes that are only lent. Short ones share a chunk.
func (s *Session) enqueueCopy(data []byte) {
	s.extendQueue(len(data), func(o *output) {
		if n := len(o.queue); n > 0 {
			if last := &o.queue[n-1]; last.shared == nil && len(data) <= cap(last.data)-len(last.data) {
				last.data = append(last.data, data...)
				return
			}
		}
		buffer := append(make([]byte, 0, max(len(data), int(min(o.unsent.Load(), bufferSize)))), data...)
		o.queue, o.queueMemory = append(o.queue, chunk{data: buffer, memory: cap(buffer)}), o.queueMemory+int64(cap(buffer))
	})
}

// extendQueue has add put size bytes in the queue, and applies the limits.
func (s *Session) extendQueue(size int, add func(*output)) {
	o := &s.output
	defer s.server.evictClients()
	o.mu.Lock()
	defer o.mu.Unlock()
	add(o)
	s.count(&s.accounts.queued, o.queueMemory)
	if o.unsent.Add(int64(size)); !s.withinLimit(o.size(), false) {
		s.overflow()
	}
	if o.emptied == nil {
		o.emptied = make(chan struct{})
		s.server.workers.GoIn(&o.writers, "writer", s.writeQueue)
	}
}

func (s *Session) writeQueue() {
	for next := s.advanceQueue(0); next != nil; {
		written, err := next.WriteTo(s.conn)
		if err != nil {
			s.Kill()
		}
		next = s.advanceQueue(int(written))
	}
}

// advanceQueue drops the bytes that were written and returns the next, or nil to a writer that is done.
func (s *Session) advanceQueue(written int) (next net.Buffers) {
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if s.killed.Load() {
		written = int(o.unsent.Load())
	}
	s.dequeue(written)
	if len(o.queue) == 0 {
		close(o.emptied)
		o.queue, o.emptied, o.overSoftSince = nil, nil, time.Time{}
		return nil
	}
	for i, room := 0, writeBytes; i < min(len(o.queue), writeChunks) && room > 0; i++ {
		data := o.queue[i].data
		next, room = append(next, data[:min(len(data), room)]), room-len(data)
	}
	return next
}

// dequeue drops the queue's first size bytes. The caller holds the output's lock.
func (s *Session) dequeue(size int) {
	o := &s.output
	o.unsent.Add(-int64(size))
	for size > 0 {
		first := &o.queue[0]
		if size < len(first.data) {
			first.data = first.data[size:]
			break
		}
		size, o.queueMemory = size-len(first.data), o.queueMemory-int64(first.memory)
		if first.shared != nil && first.shared.Queues.Add(-1) == 0 {
			s.server.data.Memory.Clients.Add(-int64(cap(first.shared.Encoded)))
		}
		*first, o.queue = chunk{}, o.queue[1:]
	}
	s.count(&s.accounts.queued, o.queueMemory)
}
