package admin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMoveThatIsNoLongerListedHasSucceededOnlyIfTheTargetHasAllItsSlots(t *testing.T) {
	for _, c := range []struct {
		slots [2]string
		moved bool
	}{{[2]string{"", "0-16383"}, true}, {[2]string{"1", "0 2-16383"}, false}, {[2]string{"0-1", "2-16383"}, false}} {
		source := Dialer{}.Dial(fakeCluster(t, func() [2]string { return c.slots }, func() bool { return false })[0])
		if err := MoveSlots(t.Context(), source, Slots{0, 1}, "b"); c.moved {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "no longer lists the move")
		}
		require.NoError(t, source.Close())
	}
}
