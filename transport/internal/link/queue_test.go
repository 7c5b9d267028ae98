package link

import (
	"io"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/transport"
)

type closingWriter struct{ link *Link }

func (w closingWriter) Write(p []byte) (int, error) {
	w.link.Close()
	return io.Discard.Write(p)
}

func TestAQueueLetsGoOfTheFramesThatHaveLeft(t *testing.T) {
	l := NewHub(transport.Options{}, TCP{}).newLink(nil)
	var frames []weak.Pointer[byte]
	for range 10 {
		frame := make([]byte, 1024)
		frames = append(frames, weak.Make(&frame[0]))
		l.Send(frame, transport.Bulk)
	}
	assert.ErrorIs(t, l.Transmit(closingWriter{l}, transport.Bulk), transport.ErrClosed)
	runtime.GC()
	for i, frame := range frames {
		assert.True(t, frame.Value() == nil, "frame %d is still held", i)
	}
	runtime.KeepAlive(l)
}
