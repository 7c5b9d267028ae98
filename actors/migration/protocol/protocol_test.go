package protocol

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

const slot = 7

var errBroken = errors.New("broken")

// viewOf is the view of one of the masters "source" and "target", in which owner has the slot.
func viewOf(me, owner string, moves ...cluster.Move) *cluster.View {
	layout := cluster.Layout{Up: true, Ranges: []cluster.Range{{First: slot, Last: slot, Owner: owner}}, Moves: moves}
	for _, id := range []string{"source", "target"} {
		node := &cluster.Node{ID: id, ShardID: id, Flags: cluster.Master}
		if id == me {
			node.Flags |= cluster.Myself
		}
		layout.Nodes = append(layout.Nodes, node)
	}
	return cluster.NewView(layout)
}

// rig plays the node of one machine, on which every effect succeeds at once.
type rig struct {
	t       *testing.T
	now     time.Time
	view    *cluster.View
	machine *Machine
}

func newRig(t *testing.T, me string, newMachine func(Env, time.Time, Move) *Machine) *rig {
	r := &rig{t: t, now: time.Unix(1, 0), view: viewOf(me, "source")}
	move := Move{Slots: new(cluster.SlotSet), Source: "source", Target: "target"}
	move.Slots.Add(slot)
	r.machine = newMachine(Env{
		Log: hclog.NewNullLogger(), Rand: rand.NewPCG(1, 1), View: func() *cluster.View { return r.view },
		LeaseValid: func(time.Time) bool { return true }, NodeTimeout: func() time.Duration { return time.Second },
	}, r.now, move)
	return r
}

// expect gives the machine a message, if there is one, and compares the effects up to its next wait.
func (r *rig) expect(message Message, want string) {
	r.t.Helper()
	if message != nil {
		r.machine.Step(r.now, message)
	}
	var said []string
	for effect, _ := r.machine.Next(r.now); effect != nil; effect, _ = r.machine.Next(r.now) {
		_, name, _ := strings.Cut(fmt.Sprintf("%T", effect), ".")
		switch e := effect.(type) {
		case Ask:
			_, name, _ = strings.Cut(fmt.Sprintf("%T", e.Command), ".")
		case Say:
			name = string(e.Word)
		case End:
			require.Equal(r.t, want, strings.Join(append(said, fmt.Sprint("End", e)), " "))
			return
		}
		said = append(said, name)
		r.machine.Step(r.now, Done{})
	}
	require.Equal(r.t, want, strings.Join(said, " "))
}

func sourceThatHasOffered(t *testing.T) *rig {
	r := newRig(t, "source", NewSource)
	r.expect(nil, "Commit SYNC")
	r.expect(Heard{OK}, "Equip SetSlot AwaitReplicas Pause Commit SYNC")
	r.expect(Heard{OK}, "BeginClaim CLAIM")
	return r
}

func TestASourceLetsGoOnceTheClaimHasComeOverTheBus(t *testing.T) {
	r := sourceThatHasOffered(t)
	r.expect(Heard{Late}, "Commit SYNC")
	r.expect(Heard{OK}, "BeginClaim CLAIM")
	r.expect(Heard{OK}, "")
	r.view = viewOf("source", "target")
	r.expect(nil, "Resume AwaitReplicas DONE")
	r.expect(Heard{OK}, "Resume End{<nil> true false}")
}

func TestASourceResumesAfterARefusalButBidsAfterSilence(t *testing.T) {
	sourceThatHasOffered(t).expect(Lost{Refusal("no")}, "Resume End{no false false}")
	sourceThatHasOffered(t).expect(Lost{errBroken}, "Hangup Bid AwaitReplicas Resume End{broken false false}")
}

func TestATargetClaimsOnlyJustAfterASyncAndServesOnlyAfterDone(t *testing.T) {
	r := newRig(t, "target", NewTarget)
	r.expect(nil, "SetSlot AwaitReplicas Listen")
	r.expect(Heard{Sync}, "Commit OK Listen")
	r.now = r.now.Add(2 * claimWindow)
	r.expect(Heard{Claim}, "LATE Listen")
	r.expect(Heard{Sync}, "Commit OK Listen")
	r.view = viewOf("target", "target")
	r.expect(Heard{Claim}, "Pause BeginClaim ClaimSlots AwaitReplicas OK Listen")
	r.expect(Heard{Finished}, "Resume End{<nil> false false}")
}

func TestATransferEndsInDoubtOnlyIfTheTargetMayHaveKeysUnderAToken(t *testing.T) {
	refused := Refusal("BUSYKEY")
	for name, c := range map[string]struct {
		answers []Done
		want    End
	}{
		"all goes well":          {[]Done{{}, {}, {}}, End{Confirmed: true}},
		"no token comes":         {[]Done{{Err: errBroken}}, End{Err: errBroken}},
		"every key is refused":   {[]Done{{}, {Err: refused, Empty: true}}, End{Err: refused}},
		"some keys are refused":  {[]Done{{}, {Err: refused}, {}}, End{Err: refused, Confirmed: true}},
		"the answer is lost":     {[]Done{{}, {Err: errBroken, Empty: true}}, End{Err: errBroken, InDoubt: true}},
		"the commit is not sure": {[]Done{{}, {}, {Err: refused}}, End{Err: refused, InDoubt: true}},
		"there are no tokens":    {[]Done{{Empty: true}, {Err: errBroken, Empty: true}}, End{Err: errBroken}},
	} {
		var now time.Time
		machine := NewTransfer(Env{}, now, false)
		for _, answer := range c.answers {
			machine.Next(now)
			machine.Step(now, answer)
		}
		end, _ := machine.Next(now)
		require.Equal(t, c.want, end, name)
	}
}

func TestOnlyTheOwnersNewestTokenCounts(t *testing.T) {
	view := viewOf("target", "source", cluster.Move{Slot: slot, Importing: true, Peer: "source"})
	tokens, current := new(Tokens), func() *cluster.View { return view }
	first, err := tokens.Issue(current, slot, "source")
	require.NoError(t, err)
	require.NoError(t, tokens.Check(view, slot, int64(first)))

	second, err := tokens.Issue(current, slot, "source")
	require.NoError(t, err)
	require.Equal(t, errOldToken, tokens.Check(view, slot, int64(first)))
	require.NoError(t, tokens.Check(view, slot, int64(second)))

	_, err = tokens.Issue(current, slot, "target")
	require.Equal(t, errNotTheOwner, err)
	require.Equal(t, errNotTheOwner, tokens.Check(viewOf("target", "target"), slot, int64(second)))
}
