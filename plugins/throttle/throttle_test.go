package throttle_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestThrottle(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	n := c.Nodes()[0]
	do := func(args ...any) any {
		reply, err := n.Do(args...)
		require.NoError(t, err)
		return reply
	}
	// A token a day makes the test's own time negligible: times are compared in days, rounded up.
	const day = 24 * 60 * 60
	take := func(quantity int, want ...int64) {
		t.Helper()
		var got []int64
		for i, item := range do("CL.THROTTLE", "k", 2, 1, day, quantity).([]any) {
			if got = append(got, item.(int64)); i >= 3 && got[i] > 0 {
				got[i] = (got[i] + day - 1) / day
			}
		}
		require.Equal(t, want, got)
	}
	require.Equal(t, []any{int64(0), int64(16), int64(15), int64(-1), int64(2)}, do("CL.THROTTLE", "user123", 15, 30, 60))

	take(0, 0, 3, 3, -1, 0)
	take(4, 1, 3, 3, -1, 0)
	require.EqualValues(t, 0, do("EXISTS", "k"))
	take(1, 0, 3, 2, -1, 1)
	take(2, 0, 3, 0, -1, 3)
	take(2, 1, 3, 0, 2, 3)
	require.Equal(t, "throttle", do("TYPE", "k"))
	c.AdvanceClock(24 * time.Hour)
	take(0, 0, 3, 1, -1, 2)
	take(1, 0, 3, 0, -1, 3)
	c.AdvanceClock(73 * time.Hour)
	require.EqualValues(t, 0, do("EXISTS", "k"))

	const huge = "9223372036854775807"
	require.EqualValues(t, 1, do("CL.THROTTLE", "k", 1, 1, 1, huge).([]any)[0])
	do("SET", "text", 1)
	for cause, args := range map[string][]any{
		"WRONGTYPE": {"text", 1, 1, 1}, "not an integer": {"k", "x", 1, 1}, "wrong number": {"k", 1, 1, 1, 1, 1},
		"negative": {"k", 1, 1, 1, -1}, "positive": {"k", 1, 0, 1}, "period must be at most": {"k", 1, 1, huge},
		"nanosecond": {"k", 1, huge, 1}, "must refill": {"k", huge, 1, 1},
	} {
		_, err := n.Do(append([]any{"CL.THROTTLE"}, args...)...)
		require.ErrorContains(t, err, cause)
	}
}

func TestALimiterSurvivesEveryJourney(t *testing.T) {
	t.Parallel()
	testcluster.CheckType(t, testcluster.Options{Transport: "tcp"}, "k",
		[][]any{{"CL.THROTTLE", "k", 5, 1, 3600, 2}, {"CL.THROTTLE", "k", 5, 1, 3600}},
		[][]any{{"DUMP", "k"}})
}
