package replication

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQuickConnectionActsAsAnOrdinaryOne(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	writer, reader := quick(dialled), quick(accepted)

	require.NoError(t, reader.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err = reader.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, reader.SetReadDeadline(time.Time{}))

	want := make([]byte, 16<<20) // More than the kernel takes at once.
	_, _ = rand.Read(want)
	go func() {
		defer writer.Close()
		n, err := writer.Write(want)
		assert.NoError(t, err)
		assert.Equal(t, len(want), n)
	}()
	got, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, want, got)

	reader.Close()
	_, err = reader.Write([]byte("x"))
	require.ErrorIs(t, err, net.ErrClosed)
}
