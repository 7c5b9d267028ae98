package actorhost

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
)

// This file is the protocol by which a letter takes effect exactly once and in order.
//
// The sender stamps each letter with a number that only grows, and keeps it until the
// receiver has committed it. The receiver keeps a receipt for each sender, with the last
// stamp that it took, and so knows a letter that comes again. Each letter also names the
// one before it, which the receiver must have taken.
//
// Once a sender has been quiet and says that it holds no letter, its receipt is forgotten,
// and the receiver's horizon rises to its stamp. A letter without a receipt that is stamped
// below the horizon may be a very late copy, so it is refused. If its sender does still
// hold it, then it has never taken effect, and is sent again with a higher stamp.
// No step trusts a clock: an actor that is deleted and made again is another sender.

// A receiver answers one of these, or else its horizon.
const (
	taken    = 0
	tryLater = -1
)

// maxTries is how often a receiver tries a letter before it sets it aside.
const maxTries = 5

// highestRestamp is far above any clock, and leaves room for stamps to grow without overflowing.
const highestRestamp = 3 << 61

var errNotCourier = errors.New("only nodes run this command")

func (rt *runtime) mailCommands() plugins.Command {
	command := func(name, syntax, summary string, flags plugins.Flags, run func(*visit, [][]byte) (int64, error)) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: "key " + syntax, Summary: summary, Arity: 3 + len(strings.Fields(syntax)),
			Flags: plugins.Write | plugins.NoScript | flags, Keys: keyAt(2, plugins.RW|plugins.Update), Run: rt.forCourier(run),
		}
	}
	return plugins.Command{Name: "actor.mail", Summary: "Carries messages between actors. Only nodes run these.", Subcommands: []plugins.Command{
		command("deliver", "sender incarnation stamp previous kind message body", "Has an actor take a letter, unless it has.", plugins.DenyOOM, deliver),
		command("taken", "receiver stamp", "Drops the letters that a receiver has committed.", 0, dropTaken),
		{Name: "patch", Syntax: "key changes", Summary: "Repeats a turn's changes on a replica.",
			Arity: 4, Flags: plugins.Write | plugins.NoScript, Keys: keyAt(2, plugins.RW|plugins.Update), Run: rt.replay},
		command("restamp", "receiver stamp horizon", "Sends letters again with stamps above a receiver's horizon.", 0, restamp),
		command("return", "receiver stamp reason", "Sets aside a letter whose receiver is of another type.", 0, takeBack),
		{Name: "holds", Syntax: "key receiver", Summary: "Tells whether an actor holds a letter for another.", Databases: plugins.AllDatabases,
			Arity: 4, Flags: plugins.Write | plugins.NoScript, Keys: keyAt(2, plugins.RW|plugins.Update), Run: holds},
		command("forget", "sender incarnation stamp", "Drops the receipt for a sender that holds no letter.", 0, forget),
	}}
}

func keyAt(index int, use plugins.KeyUse) []plugins.KeySpec {
	return []plugins.KeySpec{{Use: use, Index: index}}
}

func isCourier(c plugins.Call) bool {
	_, connected := c.Client().(plugins.Connection)
	return !connected && !c.Replaying()
}

func (rt *runtime) forCourier(run func(*visit, [][]byte) (int64, error)) plugins.Handler {
	return func(c plugins.Call) error {
		if !isCourier(c) {
			return errNotCourier
		}
		v, err := rt.open(c, c.Args()[2])
		if err != nil {
			return err
		}
		defer v.close()
		answer, err := run(v, c.Args()[3:])
		c.Reply().Int(answer)
		return err
	}
}

func (rt *runtime) replay(c plugins.Call) error {
	if !c.Replaying() {
		return errNotCourier
	}
	v, err := rt.open(c, c.Args()[2])
	if err != nil {
		return err
	}
	defer v.close()
	if err := v.record.apply(c.Args()[3], c.Now()); err != nil {
		return err
	}
	v.changes = append(v.changes, c.Args()[3]...)
	c.Reply().OK()
	return nil
}

func number(arg []byte) int64 {
	n, _ := plugins.Int(arg) // The courier wrote it.
	return n
}

func deliver(v *visit, args [][]byte) (int64, error) {
	from, stamp, previous := sender{string(args[0]), number(args[1])}, number(args[2]), number(args[3])
	kindName, message, body := args[4], v.messageNamed(args[5]), args[6]
	if !v.isOf(kindName) {
		return 0, errOtherKind
	}
	kept, known := v.record.receipts[from]
	switch {
	case known && stamp <= kept.last:
		return taken, nil
	case previous != 0 && kept.failures > 0:
		// The failing letter goes first. The receipt may hold a mere horizon, which does not show that previous was taken.
		return tryLater, nil
	case previous > kept.last, !known && len(v.record.receipts) >= maxReceipts:
		return tryLater, nil
	case !known && stamp <= v.record.horizon:
		return v.record.horizon, nil
	}
	kind, err := v.kindNamed(kindName)
	if err != nil {
		// The plugin may yet come, as in a rolling upgrade, so this is no failure of the letter.
		v.missingKind.Do(func() {
			v.log.Warn("messages wait for a kind of actor that this node lacks", "kind", string(kindName), "from", from.key, "to", v.key)
		})
		return 0, err
	}
	answer, next := int64(taken), receipt{last: stamp}
	_, err = v.run(kind, message, body, maxLetters)
	v.claim(kind.Name)
	if err == nil {
		v.delivered.Add(1)
	} else if kept.failures < maxTries-1 || !v.setLetterAside(durable.Letter{To: v.key, Kind: kind.Name, Message: message, Body: string(body)}, from.key, err.Error()) {
		answer, next = tryLater, receipt{last: kept.last, failures: min(kept.failures, maxTries) + 1}
		if !known {
			next.last = v.record.horizon // Late copies of what was forgotten stay refused.
		}
	}
	v.change(v.changes.receipt(from, next))
	return answer, nil
}

// dropTaken heeds only word of a letter that the actor holds, since a late one may be for an earlier incarnation.
func dropTaken(v *visit, args [][]byte) (int64, error) {
	stamp := number(args[1])
	if slices.ContainsFunc(v.record.outbox, func(l posted) bool { return l.stamp == stamp && l.To == string(args[0]) }) {
		v.change(v.changes.op(opTaken).bytes(args[0]).number(stamp))
	}
	return 0, nil
}

// answered returns the letter that a receiver's refusal is about, unless the refusal is out of date.
func (v *visit) answered(receiver, stamp []byte) *posted {
	if first := v.record.firstTo(string(receiver)); first != nil && first.stamp == number(stamp) {
		return first
	}
	return nil
}

func restamp(v *visit, args [][]byte) (int64, error) {
	if v.answered(args[0], args[1]) == nil {
		return 0, nil
	}
	above := max(v.record.clock, number(args[2]))
	if above > highestRestamp { // Only RESTORE makes such a record.
		return takeBack(v, [][]byte{args[0], args[1], []byte("no stamp is left for it: the record of its sender or its receiver is damaged")})
	}
	v.change(v.changes.op(opRestamp).bytes(args[0]).number(above + 1))
	v.resend(func(receiver string) bool { return receiver == string(args[0]) })
	return 0, nil
}

func takeBack(v *visit, args [][]byte) (int64, error) {
	if letter := v.answered(args[0], args[1]); letter != nil && v.setLetterAside(letter.Letter, v.key, string(args[2])) {
		return dropTaken(v, args)
	}
	return 0, nil
}

// holds looks in every database, since MOVE or SWAPDB may bring the sender back with its letters.
func holds(c plugins.Call) error {
	if !isCourier(c) {
		return errNotCourier
	}
	var answer int64
	for database := 0; answer == 0 && c.Select(database) == nil; database++ {
		if r, ok := c.Peek(c.Args()[2]).Object().(*record); ok && r.firstTo(string(c.Args()[3])) != nil {
			answer = 1
		}
	}
	c.Reply().Int(answer)
	return nil
}

func forget(v *visit, args [][]byte) (int64, error) {
	from := sender{string(args[0]), number(args[1])}
	if kept, known := v.record.receipts[from]; known && kept.last == number(args[2]) {
		v.change(v.changes.op(opForget).sender(from))
	}
	return 0, nil
}

// delivery takes a letter to its receiver, and the answer back.
type delivery struct {
	from     sender
	letter   posted
	previous int64
}

func (d *delivery) question() []string {
	l := &d.letter
	return []string{"ACTOR.MAIL", "DELIVER", l.To, d.from.key, digits(d.from.incarnation), digits(l.stamp), digits(d.previous), l.Kind, l.Message, l.Body}
}

func (d *delivery) followUp(result plugins.Result) []string {
	l := &d.letter
	switch answer, _ := result.Reply.Int(); {
	case isWrongType(result.Err):
		return []string{"ACTOR.MAIL", "RETURN", d.from.key, l.To, digits(l.stamp), result.Err.Error()}
	case isTaken(result):
		return []string{"ACTOR.MAIL", "TAKEN", d.from.key, l.To, digits(l.stamp)}
	case result.Err != nil || answer == tryLater:
		return nil
	default:
		return []string{"ACTOR.MAIL", "RESTAMP", d.from.key, l.To, digits(l.stamp), digits(answer)}
	}
}

// review asks a quiet sender whether its receipt is still needed.
type review struct {
	receiver string
	from     sender
	last     int64
}

func (r *review) question() []string { return []string{"ACTOR.MAIL", "HOLDS", r.from.key, r.receiver} }

func (r *review) followUp(result plugins.Result) []string {
	if held, _ := result.Reply.Int(); result.Err == nil && held == 0 {
		return []string{"ACTOR.MAIL", "FORGET", r.receiver, r.from.key, digits(r.from.incarnation), digits(r.last)}
	}
	return nil
}

func isTaken(result plugins.Result) bool {
	answer, ok := result.Reply.Int()
	return ok && answer == taken
}

func isWrongType(err error) bool { return err != nil && strings.HasPrefix(err.Error(), "WRONGTYPE ") }

func digits(n int64) string { return strconv.FormatInt(n, 10) }
