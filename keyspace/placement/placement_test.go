package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// model carries out plans at once. It has few slots, so that their number shows in a test.
type model struct {
	t     *testing.T
	nodes []Node
	slots map[string][]int
	steps []string
}

// parse reads nodes such as "a1 a2>a1 b1": the letter is the zone, and > names the master. Each of the first masters gets 12 slots.
func parse(t *testing.T, text string, serving int) *model {
	m := &model{t: t, slots: map[string][]int{}}
	for _, word := range strings.Fields(text) {
		id, master, _ := strings.Cut(word, ">")
		m.nodes = append(m.nodes, Node{ID: id, Name: id, Zone: id[:1], Host: id, Master: master, InSync: true, Priority: 100})
		for i := 0; master == "" && serving > 0 && i < 12; i++ {
			m.slots[id] = append(m.slots[id], 12*serving+i)
		}
		serving -= oneIf(master == "")
	}
	return m
}

func (m *model) node(id string) *Node {
	return &m.nodes[slices.IndexFunc(m.nodes, func(n Node) bool { return n.ID == id })]
}

func (m *model) String() string {
	var words []string
	for _, n := range m.nodes {
		word := strings.TrimSuffix(n.ID+">"+n.Master, ">")
		if count := len(m.slots[n.ID]); count > 0 {
			word += fmt.Sprint(":", count)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (m *model) next(goal Goal) Plan {
	for i := range m.nodes {
		m.nodes[i].Slots = len(m.slots[m.nodes[i].ID])
	}
	return Next(goal, m.nodes)
}

// settle takes one step of each plan, chosen by pick, and returns what the last plan waits for.
func (m *model) settle(goal Goal, pick func(n int) int) string {
	for seen := map[string]bool{}; ; {
		layout := m.String()
		if seen[layout] {
			m.t.Fatalf("a layout has come back: %s\n%s", layout, strings.Join(m.steps, "\n"))
		}
		seen[layout] = true
		plan := m.next(goal)
		if len(plan.Steps) == 0 {
			return plan.Waits
		}
		m.take(plan, plan.Steps[pick(len(plan.Steps))])
	}
}

func first(int) int { return 0 }

func (m *model) take(plan Plan, step Step) {
	m.steps = append(m.steps, step.Text)
	switch n := m.node(step.Node); step.Action {
	case Join:
		require.Empty(m.t, m.slots[n.ID])
		n.Master = step.Master
	case Release:
		n.Master = ""
	case Lead:
		require.NotEqual(m.t, Never, n.Priority)
		for i := range m.nodes {
			if other := &m.nodes[i]; other.ID == step.Master || other.Master == step.Master {
				other.Master = n.ID
			}
		}
		n.Master, m.slots[n.ID], m.slots[step.Master] = "", m.slots[step.Master], nil
	case Give:
		moved, target := plan.Batch(func(id string) []int { return m.slots[id] }, 4)
		m.slots[n.ID] = filter(m.slots[n.ID], func(slot int) bool { return !slices.Contains(moved, slot) })
		m.slots[target] = append(m.slots[target], moved...)
	}
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct {
		name, nodes string
		serving     int
		goal        Goal
		want, waits string
		steps       int
	}{
		{"forms", "a1 a2 b1 b2 c1 c2", 1, Goal{3, 1}, "a1:4 a2>b1 b1:4 b2>c1 c1:4 c2>a1", "", 5},
		{"prefers a spare in another zone", "a1 a2 b1", 1, Goal{1, 1}, "a1:12 a2 b1>a1", "", 1},
		{"replaces before it releases", "a1 a2>a1 b1", 1, Goal{1, 1}, "a1:12 a2 b1>a1", "", 2},
		{"swaps without a spare", "a1 b1 a2>a1 b2>b1", 2, Goal{2, 1}, "a1:12 b1:12 a2>b1 b2>a1", "", 3},
		{"moves mastership back", "a1 a2 b1 c1>a1 b2>a2 c2>b1", 3, Goal{3, 1}, "a1>c1 a2:12 b1:12 c1:12 b2>a2 c2>b1", "", 1},
		{"moves it along a chain", "a1 a2 b1 b2>a1 b3>a2 c1>b1", 3, Goal{3, 1}, "", "", 0},
		{"borrows", "a1 b1 b2>a1 c1>a1", 2, Goal{2, 2}, "a1:12 b1:12 b2>a1 c1>b1", "more nodes: the shard of a1 has 2 of its 3 copies", 1},
		{"does not grow by half a shard", "a1 b1>a1 c1", 1, Goal{2, 1}, "a1:12 b1>a1 c1", "more nodes: 2 shards need 4 nodes, and there are 3", 0},
		{"shrinks", "a1 b1 b2>a1 a2>b1", 2, Goal{1, 1}, "a1:24 b1 b2>a1 a2", "", 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := parse(t, c.nodes, c.serving)
			require.Equal(t, c.waits, m.settle(c.goal, first))
			if c.want == "" {
				require.Empty(t, Risks(m.nodes), m)
				return
			}
			require.Equal(t, c.want, m.String())
			require.Len(t, m.steps, c.steps)
		})
	}
}

func TestNoCopyGoesWhileAnotherLags(t *testing.T) {
	m := parse(t, "a1 a2>a1 b1>a1", 1)
	m.node("b1").InSync = false
	require.Equal(t, "b1 has yet to come into sync with a1", m.settle(Goal{1, 1}, first))
	require.Empty(t, m.steps)
}

func TestPrioritiesKeysAndLeaving(t *testing.T) {
	m := parse(t, "a1 b1>a1 c1 d1", 1)
	m.node("b1").Priority, m.node("c1").HasKeys = 1, true
	require.Empty(t, m.settle(Goal{1, 1}, first))
	require.Equal(t, "a1>b1 b1:12 c1 d1", m.String())

	m.node("b1").Leaving, m.node("a1").Priority = true, Never
	require.Empty(t, m.settle(Goal{1, 1}, first))
	require.Equal(t, "a1>d1 b1 c1 d1:12", m.String())
}

func TestRisksNameTheZoneOrElseTheHost(t *testing.T) {
	m := parse(t, "a1 a2 b1 a3>a1 c1>a2 c2>b1", 3)
	m.next(Goal{3, 1})
	require.Equal(t, []string{
		`the shard of a1 has all its copies in zone "a"`, `no majority would outlast the masters in zone "a", which are 2 of 3`,
	}, Risks(m.nodes))
	for i := range m.nodes {
		m.nodes[i].Zone = ""
	}
	require.Empty(t, Risks(m.nodes))
	m.node("a3").Host = "a1"
	require.Equal(t, []string{"the shard of a1 has all its copies on host a1"}, Risks(m.nodes))
}

func TestReplicasFollowInTurnUnlessAHostIsShared(t *testing.T) {
	on := func(hosts string) (nodes []Node) {
		for _, host := range hosts {
			nodes = append(nodes, Node{Host: string(host)})
		}
		return nodes
	}
	require.Equal(t, []int{0, 1, 2, 0, 1}, Assign(on("xxx"), on("xxxxx")))
	require.Equal(t, []int{1, 2, 0}, Assign(on("xyz"), on("xyz")))
}

func randomModel(t *testing.T, random *rand.Rand, zones, perZone int) *model {
	var ids, words []string
	for i := range zones * perZone {
		ids = append(ids, fmt.Sprintf("%c%d", 'a'+i%zones, i))
	}
	random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	masters := 1 + random.IntN(len(ids))
	for i, id := range ids {
		if i >= masters {
			id += ">" + ids[random.IntN(masters)]
		}
		words = append(words, id)
	}
	return parse(t, strings.Join(words, " "), 1+random.IntN(masters))
}

func TestEveryLayoutSettlesAndIsSafeIfItCanBe(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		goal, zones := Goal{[]int{3, 5, 6}[random.IntN(3)], random.IntN(3)}, 3+random.IntN(2)
		m := randomModel(t, random, zones, (goal.Shards*(goal.Replicas+1)+zones-1)/zones+random.IntN(2))
		start := m.String()
		require.Empty(t, m.settle(goal, random.IntN), "seed %d: %s", seed, start)
		require.Empty(t, Risks(m.nodes), "seed %d: %s\nends as %s", seed, start, m)
		require.Len(t, filter(m.nodes, func(n Node) bool { return n.Master != "" }), goal.Shards*goal.Replicas)
	}
}

func TestEveryLayoutSettlesWhateverItsNodes(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 1))
		m := randomModel(t, random, 1+random.IntN(4), 1+random.IntN(4))
		for i := range m.nodes {
			n := &m.nodes[i]
			n.Zone, n.Host = n.Zone+fmt.Sprint(random.IntN(2)), fmt.Sprint(random.IntN(5))
			n.Priority, n.Leaving = []int{1, 100, 100, 100, Never}[random.IntN(5)], random.IntN(8) == 0
		}
		m.steps = []string{fmt.Sprintf("seed %d: %+v", seed, m.nodes)}
		m.settle(Goal{1 + random.IntN(5), random.IntN(3)}, random.IntN)
	}
}
