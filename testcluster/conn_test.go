package testcluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestNoCommandLeavesItsStateToTheNextDo(t *testing.T) {
	t.Parallel()
	config := map[string]string{"cluster-databases": "2", "requirepass": "secret"}
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: config}).Nodes()[0]
	do(t, n, "ACL", "SETUSER", "guest", "on", ">pw")
	do(t, n, "SET", "k", "v")
	for _, command := range [][]any{
		{"MULTI"}, {[]byte("select"), 1}, {"WATCH", "k"}, {"SUBSCRIBE", "a", "b"}, {"UNSUBSCRIBE", "a", "b"}, {"HELLO", 3}, {"MONITOR"},
		{"AUTH", "guest", "pw"}, {"RESET"}, {"QUIT"}, {"READONLY"}, {"CLIENT", "SETNAME", "x"}, {"Client", "Tracking", "on"}, {"CLIENT", "NO-TOUCH", "ON"},
	} {
		do(t, n, command...)
		require.Equal(t, "v", do(t, n, "GET", "k"), command)
		require.Regexp(t, ` name= .* flags=N db=0 sub=0 .* multi=-1 watch=0 .* user=default .* resp=2 `, do(t, n, "CLIENT", "INFO"), command)
	}
	for _, mode := range []string{"OFF", "SKIP"} {
		_, err := n.Do("CLIENT", "REPLY", mode)
		require.ErrorContains(t, err, "gets no reply")
		require.Equal(t, "v", do(t, n, "GET", "k"))
	}

	do(t, n, "CONFIG", "SET", "requirepass", "changed")
	require.Equal(t, "OK", do(t, n, "AUTH", "changed"))
	require.Equal(t, "v", do(t, n, "GET", "k"))
}

func TestAConnectionKeepsItsState(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
	conn := n.Connect()
	for _, command := range [][]any{{"MULTI"}, {"INCR", "k"}} {
		_, err := conn.Do(command...)
		require.NoError(t, err)
	}
	require.Nil(t, do(t, n, "GET", "k"))
	reply, err := conn.Do("EXEC")
	require.NoError(t, err)
	require.Equal(t, []any{int64(1)}, reply)
}
