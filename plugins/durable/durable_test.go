package durable_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/durable/bank"
	"github.com/troupekv/troupe/testcluster"
)

const patience, poll = time.Minute, 2 * time.Millisecond

// Diary keeps the words that it gets. It refuses "bad" ones until they are allowed, and panics at "worse".
type Diary struct{ Words []string }

type (
	Note    struct{ Word string }
	Dictate struct {
		To    string
		Words []string
	}
	Alarm struct {
		Name  string
		Hours int
	}
)

type fixture struct {
	*testing.T
	*testcluster.Cluster
	allowsBad atomic.Bool
	host      atomic.Pointer[plugins.Host]
}

func (d *Diary) note(_ *durable.Turn, m Note) (string, error) {
	if d.Words = append(d.Words, m.Word); m.Word == "worse" {
		panic("worse")
	}
	return strings.Join(d.Words, " "), nil
}

func (d *Diary) dictate(t *durable.Turn, m Dictate) (bool, error) {
	for _, word := range m.Words {
		durable.Send(t, (*Diary).note, m.To, Note{word})
	}
	return true, nil
}

func (d *Diary) alarm(t *durable.Turn, m Alarm) (bool, error) {
	if m.Hours == 0 {
		t.Cancel(m.Name)
	} else {
		durable.Remind(t, (*Diary).note, m.Name, time.Duration(m.Hours)*time.Hour, Note{m.Name})
	}
	return true, nil
}

func (f *fixture) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "diaries", Requires: []string{durable.Name}}
}

func (f *fixture) Start(host plugins.Host) error {
	f.host.CompareAndSwap(nil, &host)
	note := func(d *Diary, t *durable.Turn, m Note) (string, error) {
		reply, err := d.note(t, m)
		if m.Word == "bad" && !f.allowsBad.Load() {
			err = errors.New("not that word")
		}
		return reply, err
	}
	return durable.Register(host, "diaries", durable.KindOf(durable.On(note), durable.On((*Diary).dictate), durable.On((*Diary).alarm)))
}

func start(t *testing.T, options testcluster.Options) *fixture {
	t.Parallel()
	f := &fixture{T: t}
	options.Plugins = func() []plugins.Plugin { return []plugins.Plugin{f, bank.New()} }
	f.Cluster = testcluster.Start(t, options)
	return f
}

func (f *fixture) do(key string, args ...any) any {
	f.Helper()
	reply, err := f.Owner(key).Do(args...)
	require.NoError(f, err)
	return reply
}

func (f *fixture) ask(key, message, body string) any {
	f.Helper()
	return f.do(key, "ACTOR", "ASK", "diary", key, message, body)
}

func (f *fixture) inspect(key string) string { return fmt.Sprint(f.do(key, "ACTOR", "INSPECT", key)) }

// await lets the clock run fast until an actor's inspection has a text.
func (f *fixture) await(key, want string) {
	f.Helper()
	ticks := time.Tick(10 * poll)
	for deadline := time.Now().Add(patience); !strings.Contains(f.inspect(key), want); <-ticks {
		require.True(f, time.Now().Before(deadline), "%s lacks %s: %s", key, want, f.inspect(key))
		f.AdvanceClock(5 * time.Second)
	}
}

func TestATurnCommitsWhollyOrNotAtAll(t *testing.T) {
	f := start(t, testcluster.Options{Replicas: 1})
	assert.Equal(t, "0", f.do("a", "ACTOR", "ASK", "account", "a", "balance"))
	assert.Nil(t, f.do("a", "ACTOR", "INSPECT", "a"), "a turn that changes nothing makes no key")
	assert.Equal(t, `"one"`, f.ask("a", "NOTE", `{"word": "one"}`))
	for command, want := range map[string]string{
		`diary a note {"Word":"bad"}`:   "not that word",
		`diary a note {"Word":"worse"}`: "plugin diaries panicked",
		`diary a note {"Wort":"x"}`:     `unknown field "Wort"`,
		`diary a note {}{}`:             "bad message",
		`diary a shout {}`:              `no handler for "shout"`,
		`nobody a note {}`:              `no kind of actor named "nobody"`,
		`account a balance {}`:          "WRONGTYPE",
	} {
		args := []any{"ACTOR", "ASK"}
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		_, err := f.Owner("a").Do(args...)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, `"one two"`, f.ask("a", "note", `{"Word":"two"}`))
	_, err := f.Owner("a").Do("ACTOR.MAIL", "DELIVER", "a", "b", 7, 1, 0, "diary", "note", "{}")
	assert.ErrorContains(t, err, "only nodes")
}

func TestAFailingMessageHoldsUpItsSuccessorsUntilItIsSetAside(t *testing.T) {
	f := start(t, testcluster.Options{Masters: 2, Replicas: 1})
	require.NotEqual(t, f.Owner("a"), f.Owner("b"))
	f.ask("a", "dictate", `{"To":"b","Words":["one","bad","two","worse","three"]}`)
	f.await("b", `["one","two","three"]`)
	assert.Contains(t, f.inspect("b"), "not that word")
	assert.Equal(t, []any{"0", []any{"b"}}, f.do("b", "ACTOR", "FAILED", 0))
	assert.Equal(t, "2", f.Owner("b").Info("actor_messages_set_aside"))
	assert.Contains(t, f.Owner("b").Log(), "a message is set aside")

	f.allowsBad.Store(true)
	assert.EqualValues(t, 2, f.do("b", "ACTOR", "RETRY", "b"))
	f.await("b", `["one","two","three","bad"]`)
	f.await("b", "panicked")
	assert.EqualValues(t, 1, f.do("b", "ACTOR", "DISCARD", "b"))

	f.do("c", "SET", "c", "no actor")
	f.ask("a", "dictate", `{"To":"c","Words":["lost"]}`)
	f.await("a", "WRONGTYPE")
}

func TestToldMessagesKeepTheirOrderAndAMailboxIsBounded(t *testing.T) {
	f := start(t, testcluster.Options{})
	f.do("a", "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	f.do("a", "ACTOR", "TELL", "diary", "a", "note", `{"Word":"bad"}`)
	f.do("a", "ACTOR", "TELL", "diary", "a", "note", `{"Word":"after"}`)
	_, err := f.Owner("a").Do("ACTOR", "ASK", "diary", "a", "dictate", `{"To":"b","Words":[`+strings.Repeat(`"x",`, 1023)+`"x"]}`)
	require.ErrorContains(t, err, "MAILBOXFULL")
	f.allowsBad.Store(true)
	f.do("a", "DEBUG", "SET-ACTIVE-EXPIRE", 1)
	f.await("a", `["bad","after"]`)
}

func TestAClientWaitsWhileTheMailIsBehind(t *testing.T) {
	f := start(t, testcluster.Options{Masters: 2, Config: map[string]string{"cluster-node-timeout": "60000"}})
	const senders, each = 18, 500 // More than a batch under way and another that is queued.
	dictation := `{"To":"b","Words":[` + strings.Repeat(`"",`, each-1) + `""]}`
	f.do("b", "CLIENT", "PAUSE", patience.Milliseconds(), "WRITE")
	for i := range senders {
		f.ask(fmt.Sprint("{a}", i), "dictate", strings.Replace(dictation, `"b"`, fmt.Sprintf(`"{b}%d"`, i), 1))
	}
	sender, answered := f.Owner("a"), make(chan error, 1)
	go func() {
		_, err := sender.Do("ACTOR", "TELL", "diary", "{a}0", "note")
		answered <- err
	}()
	require.Eventually(t, func() bool { return sender.Info("blocked_clients") == "1" }, patience, poll)
	f.do("b", "CLIENT", "UNPAUSE")
	require.NoError(t, <-answered)
	receiver := f.Owner("b")
	require.Eventually(t, func() bool { return receiver.Info("actor_messages_delivered") == fmt.Sprint(senders*each) }, patience, poll)
}

func TestRemindersFollowTheClockThroughAFailover(t *testing.T) {
	f := start(t, testcluster.Options{Masters: 3, Replicas: 1})
	for _, alarm := range []string{`"late","Hours":100`, `"soon","Hours":50`, `"never","Hours":1`, `"never"`, `"soon","Hours":2`} {
		f.ask("a", "alarm", `{"Name":`+alarm+`}`)
	}
	f.AdvanceClock(3 * time.Hour)
	f.await("a", `["soon"]`)
	f.FailOver(f.Owner("a").Replicas()[0])
	f.AdvanceClock(100 * time.Hour)
	f.await("a", `["soon","late"]`)
}

func TestAnIdleActorCostsItsStateAndStillRefusesALateCopy(t *testing.T) {
	f := start(t, testcluster.Options{})
	deliver := func(stamp, previous int64, word string) int64 {
		reply, err := (*f.host.Load()).Cluster().Do(t.Context(), "ACTOR.MAIL", "DELIVER", "b", "a", "7",
			fmt.Sprint(stamp), fmt.Sprint(previous), "diary", "note", `{"Word":"`+word+`"}`)
		require.NoError(t, err)
		answer, _ := reply.Int()
		return answer
	}
	// The sender's stamps will be far below these, as after a failover to a node with a slow clock.
	const future = 1 << 62
	assert.EqualValues(t, -1, deliver(future+1, future, "two"))
	for range 2 {
		assert.Zero(t, deliver(future, 0, "one"))
		assert.Zero(t, deliver(future+1, future, "two"))
	}
	f.await("b", "senders 0")
	assert.Less(t, f.do("b", "MEMORY", "USAGE", "b"), int64(100))
	assert.EqualValues(t, future+1, deliver(future, 0, "one"))

	f.ask("a", "dictate", `{"To":"b","Words":["three","four"]}`)
	f.await("b", `["one","two","three","four"]`)
	f.await("a", "outbox []")
}

func TestASenderThatIsMadeAgainUnderASlowerClockLosesNoMessage(t *testing.T) {
	f := start(t, testcluster.Options{})
	mail := func(args ...string) {
		_, err := (*f.host.Load()).Cluster().Do(t.Context(), append([]string{"ACTOR.MAIL"}, args...)...)
		require.NoError(t, err)
	}
	// b keeps its receipt for the earlier a, and word of that one's letter comes late.
	future := fmt.Sprint(int64(1 << 62))
	f.do("b", "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	mail("DELIVER", "b", "a", "7", future, "0", "diary", "note", `{"Word":"old"}`)
	f.ask("a", "dictate", `{"To":"b","Words":["new","bad"]}`)
	f.await("b", `["old","new"]`)
	mail("TAKEN", "a", "b", future)
	f.allowsBad.Store(true)
	f.do("b", "DEBUG", "SET-ACTIVE-EXPIRE", 1)
	f.await("b", `["old","new","bad"]`)
}

func TestASenderInAnotherDatabaseStillHoldsItsLetters(t *testing.T) {
	f := start(t, testcluster.Options{Masters: 1, Config: map[string]string{"cluster-databases": "3"}})
	holds := func() int64 {
		reply, err := (*f.host.Load()).Cluster().Do(t.Context(), "ACTOR.MAIL", "HOLDS", "a", "b")
		require.NoError(t, err)
		answer, _ := reply.Int()
		return answer
	}
	assert.Zero(t, holds())
	f.do("b", "DEBUG", "SET-ACTIVE-EXPIRE", 0) // The letter is not tried again, and so not set aside.
	f.ask("a", "dictate", `{"To":"b","Words":["bad"]}`)
	f.do("a", "MOVE", "a", 2)
	assert.EqualValues(t, 1, holds(), "b would forget what it has taken from a")
	f.do("a", "SET", "a", "text")
	assert.EqualValues(t, 1, holds())
}

func TestAnActorTravels(t *testing.T) {
	t.Parallel()
	testcluster.CheckType(t, testcluster.Options{Plugins: func() []plugins.Plugin { return []plugins.Plugin{bank.New()} }}, "k",
		[][]any{{"ACTOR", "ASK", "account", "k", "deposit", `{"Amount":7}`}, {"ACTOR", "TELL", "account", "k", "schedule", `{"Name":"rent","Seconds":9000}`}},
		[][]any{{"ACTOR", "INSPECT", "k"}})
}

// storedActor is DUMP's payload for an actor with every part that a record can have.
const storedActor = "0781b6ba2ea5efa9940005056163746f720540dd6b0a446961727973247b22576f726473223a5b226b657074225d7d639a9595de80f8b0f631709a9595de80f8b0" +
	"f631026b0a4469617279086e6f74651c7b22576f7264223a22626164227d72026b00026d0a6c61746572989ffdbda5a502084e6f7465207b22576f7264223a226c" +
	"61746572227d6102630a4469617279084e6f74651e7b22576f7264223a226c6f7374227d026b820157524f4e4754595045204f7065726174696f6e20616761696e" +
	"73742061206b657920686f6c64696e67207468652077726f6e67206b696e64206f662076616c756596df98cdd968000a009fdb2d23dccd00fc"

// storedIncarnation is one for an actor that has an incarnation, and a receipt with one.
const storedIncarnation = "0781b6ba2ea5efa9940005056163746f720540656b0a446961727973247b22576f726473223a5b226b657074225d7d63a2f0d490cd90c1f6316980d7b5c5c039" +
	"70a2f0d490cd90c1f631026b0a4469617279084e6f74651c7b22576f7264223a22626164227d52026b80d7b5c5c039c2bed490cd90c1f63102000a0069941628" +
	"c2a2768a"

func TestAStoredActorKeepsOpening(t *testing.T) {
	f := start(t, testcluster.Options{})
	f.do("k", "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	for stored, parts := range map[string][]string{
		storedActor:       {"kind Diary", `["kept"]`, "name later", `{"Word":"lost"}`, `{"Word":"bad"}`, "senders 1"},
		storedIncarnation: {"kind Diary", `["kept"]`, `{"Word":"bad"}`, "senders 1"},
	} {
		payload, err := hex.DecodeString(stored)
		require.NoError(t, err)
		f.do("k", "RESTORE", "k", 0, payload, "REPLACE")
		for _, part := range parts {
			assert.Contains(t, f.inspect("k"), part)
		}
	}
}

func TestAKindThatWouldLoseStateIsRefused(t *testing.T) {
	type Secretive struct{ hidden int }
	f := start(t, testcluster.Options{})
	err := durable.Register(*f.host.Load(), "other", durable.KindOf(durable.On(func(s *Secretive, _ *durable.Turn, _ Note) (int, error) { return s.hidden, nil })))
	require.ErrorContains(t, err, "field hidden would not be stored")
	require.ErrorContains(t, durable.Register(*f.host.Load(), "other", durable.KindOf[Diary]()), "already declared by plugin diaries")
}

func TestALateCopyDoesNotOvertakeAFailingMessage(t *testing.T) {
	f := start(t, testcluster.Options{})
	f.do("b", "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	mail := func(args ...string) string {
		reply, err := (*f.host.Load()).Cluster().Do(t.Context(), append([]string{"ACTOR.MAIL"}, args...)...)
		require.NoError(t, err)
		return reply.Text
	}
	deliver := func(sender, stamp, previous, word string) string {
		return mail("DELIVER", "b", sender, "7", stamp, previous, "diary", "note", `{"Word":"`+word+`"}`)
	}
	deliver("other", "10", "0", "one")
	mail("FORGET", "b", "other", "7", "10")
	// The letters 5 and 20 lie on both sides of the horizon, so they are sent again as 21 and 22.
	require.Equal(t, "10", deliver("a", "5", "0", "bad"))
	require.Equal(t, "-1", deliver("a", "21", "0", "bad"))
	deliver("a", "20", "5", "two")
	f.allowsBad.Store(true)
	deliver("a", "21", "0", "bad")
	deliver("a", "22", "21", "two")
	assert.Contains(t, f.inspect("b"), `["one","bad","two"]`)
}

// registerPuppet adds a kind whose turns leave what their messages list. It fails at any other message.
func (f *fixture) registerPuppet() {
	require.NoError(f, durable.Register(*f.host.Load(), "puppets", durable.Kind{Name: "puppet", Run: func(t *durable.Turn) error {
		if t.Message != "leave" {
			return errors.New("not now")
		}
		return json.Unmarshal(t.Body, &t.Exchange)
	}}))
}

func (f *fixture) leave(key string, letters []durable.Letter, reminders ...durable.Reminder) error {
	body, err := json.Marshal(struct {
		Letters   []durable.Letter
		Reminders []durable.Reminder
	}{letters, reminders})
	require.NoError(f, err)
	_, err = f.Owner(key).Do("ACTOR", "ASK", "puppet", key, "leave", body)
	return err
}

func TestAnOutboxHoldsAtMost16MB(t *testing.T) {
	f := start(t, testcluster.Options{})
	f.registerPuppet()
	f.do("a", "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	large := strings.Repeat("x", 9<<20)
	f.do("a", "ACTOR", "TELL", "puppet", "a", "fail", large)
	_, err := f.Owner("a").Do("ACTOR", "TELL", "puppet", "a", "fail", large)
	assert.ErrorContains(t, err, "MAILBOXFULL")
	assert.ErrorContains(t, f.leave("a", []durable.Letter{{To: "a", Kind: "puppet", Message: "fail", Body: large}}), "MAILBOXFULL")

	// A reminder that fails stays one while there is no room for it as a letter.
	require.NoError(t, f.leave("a", nil,
		durable.Reminder{Name: "large", At: 1, Message: "fail", Body: large},
		durable.Reminder{Name: "small", At: 2, Message: "leave", Body: `{"NewState":"ImRvbmUi"}`}))
	f.do("a", "DEBUG", "SET-ACTIVE-EXPIRE", 1)
	var seen string
	require.Eventually(t, func() bool { seen = f.inspect("a"); return strings.Contains(seen, `state "done"`) }, patience, 50*poll)
	assert.True(t, strings.Contains(seen, "name large"))
}

func TestTheLimitOnRemindersCountsThoseThatATurnLeaves(t *testing.T) {
	f := start(t, testcluster.Options{})
	f.registerPuppet()
	later := func(name string) durable.Reminder { return durable.Reminder{Name: name, At: 1 << 50} }
	var many []durable.Reminder
	for i := range 1023 {
		many = append(many, later(fmt.Sprint(i)))
	}
	require.NoError(t, f.leave("a", nil, many...))
	require.NoError(t, f.leave("a", nil, later("twice"), later("twice")))
	require.NoError(t, f.leave("a", nil, durable.Reminder{Name: "0"}, later("in its place")))
	require.ErrorContains(t, f.leave("a", nil, durable.Reminder{Name: "absent"}, later("too many")), "MAILBOXFULL")
	require.ErrorContains(t, f.leave("a", nil, durable.Reminder{Name: "1"}, later("1"), later("too many")), "MAILBOXFULL")
}

func TestAHandwrittenKindCannotMakeAnUnreadableRecord(t *testing.T) {
	f := start(t, testcluster.Options{})
	assert.ErrorContains(t, durable.Register(*f.host.Load(), "other", durable.Kind{Run: func(*durable.Turn) error { return nil }}), "needs a name")
	f.registerPuppet()
	f.do("a", "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	require.NoError(t, f.leave("a", nil, durable.Reminder{Name: "overdue", At: -1}))
	assert.Contains(t, f.inspect("a"), "name overdue")
}

func TestALetterThatNoStampIsLeftForIsSetAside(t *testing.T) {
	f := start(t, testcluster.Options{})
	// RESTORE can give an actor such a horizon too.
	cluster, last := (*f.host.Load()).Cluster(), fmt.Sprint(int64(1<<63-1))
	_, err := cluster.Do(t.Context(), "ACTOR.MAIL", "DELIVER", "b", "other", "7", last, "0", "diary", "note", "{}")
	require.NoError(t, err)
	_, err = cluster.Do(t.Context(), "ACTOR.MAIL", "FORGET", "b", "other", "7", last)
	require.NoError(t, err)
	f.ask("a", "dictate", `{"To":"b","Words":["one"]}`)
	f.await("a", "no stamp is left")
}

func TestALetterWaitsForItsKindAndTheLogSaysSo(t *testing.T) {
	f := start(t, testcluster.Options{})
	f.registerPuppet()
	require.NoError(t, f.leave("a", []durable.Letter{{To: "b", Kind: "Latecomer", Message: "note"}}))
	require.Eventually(t, func() bool { return strings.Contains(f.Owner("b").Log(), "kind=Latecomer") }, patience, poll)

	type Latecomer struct{ Noted bool }
	note := func(l *Latecomer, _ *durable.Turn, _ Note) (bool, error) { l.Noted = true; return true, nil }
	require.NoError(t, durable.Register(*f.host.Load(), "late", durable.KindOf(durable.On(note))))
	f.await("b", `"Noted":true`)
}
