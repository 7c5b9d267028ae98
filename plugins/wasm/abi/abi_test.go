package abi_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

func TestACallReadsBack(t *testing.T) {
	call := abi.Call{Handler: 1, Now: 2, Database: 3, ClientID: 4, CanBlock: true, User: []byte("ann"), Args: [][]byte{[]byte("get"), {}}}
	call.Opened, call.Stored = 1, abi.Stored{Type: abi.String, Value: []byte("old"), ExpiresAt: 6}
	got := abi.Call{Args: make([][]byte, 3)}
	got.Read(abi.Message{}.Call(&call))
	require.Equal(t, call, got)
}

func TestAChangeReadsBackWholeOrIsMalformed(t *testing.T) {
	change := abi.Change{
		Key: []byte("k"), Stored: abi.Stored{Type: abi.FirstOwn, Value: []byte("v"), ExpiresAt: 5},
		Events: []abi.Event{{Class: plugins.EventPlugin, Name: "new"}},
	}
	whole := abi.Message{}.Change(&change)
	for length := range len(whole) + 1 {
		in, gotChange := abi.Read(whole[:length]), abi.Change{Events: []abi.Event{{Name: "old"}, {Name: "older"}}}
		if in.Change(&gotChange); length < len(whole) {
			require.ErrorIs(t, in.Err(), abi.ErrMalformed, "%d bytes", length)
			continue
		}
		require.NoError(t, in.Err())
		require.Equal(t, change, gotChange)
	}
}

func TestALengthCannotReachBeyondTheMessage(t *testing.T) {
	for _, length := range []int64{-1, math.MinInt64, math.MaxInt64, abi.IntSize + 1} {
		text, list := abi.Read(abi.Message{}.Int(length).Int(0)), abi.Read(abi.Message{}.Int(length).Int(0))
		require.Empty(t, text.Bytes())
		require.Zero(t, list.Len())
		require.Zero(t, text.Int()+list.Int())
		require.ErrorIs(t, text.Err(), abi.ErrMalformed)
		require.ErrorIs(t, list.Err(), abi.ErrMalformed)
	}
}
