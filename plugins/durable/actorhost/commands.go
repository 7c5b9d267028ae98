package actorhost

import (
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/transport/resp"
)

// congestionPause is after how many milliseconds a client that waits for the courier looks again.
const congestionPause = 5

func (rt *runtime) clientCommands() plugins.Command {
	const sends, syntax = plugins.Write | plugins.DenyOOM, "kind key message [json]"
	changed := func(index int) []plugins.KeySpec { return keyAt(index, plugins.RW|plugins.Access|plugins.Update) }
	return plugins.Command{Name: "actor", Summary: "Talks to durable actors.", Subcommands: []plugins.Command{
		{Name: "ask", Syntax: syntax, Summary: "Has an actor take a message now, and answers its reply as JSON.",
			Arity: -5, Flags: sends | plugins.Blocking, Keys: changed(3), Run: rt.withMessage(ask)},
		{Name: "tell", Syntax: syntax, Summary: "Gives an actor a message, which is tried again if it fails.",
			Arity: -5, Flags: sends | plugins.Blocking, Keys: changed(3), Run: rt.withMessage(tell)},
		{Name: "inspect", Syntax: "key", Summary: "Shows an actor's state, its mail and the messages that it has set aside.",
			Arity: 3, Flags: plugins.ReadOnly, Keys: keyAt(2, plugins.RO|plugins.Access), Run: inspect},
		{Name: "failed", Syntax: "cursor", Summary: "Scans this node for actors that have set messages aside.",
			Arity: 3, Flags: plugins.ReadOnly | plugins.NodeWide, Categories: plugins.CategoryDangerous, Run: scanFailed,
			Databases: plugins.SelectedDatabase, Tips: []string{"nondeterministic_output", "request_policy:special", "response_policy:special"}},
		{Name: "retry", Syntax: "key", Summary: "Sends the messages that an actor has set aside again.",
			Arity: 3, Flags: sends, Keys: changed(2), Run: rt.clearFailed(true)},
		{Name: "discard", Syntax: "key", Summary: "Deletes the messages that an actor has set aside.",
			Arity: 3, Flags: plugins.Write, Keys: keyAt(2, plugins.RW|plugins.Delete), Run: rt.clearFailed(false)},
	}}
}

func (rt *runtime) withMessage(run func(v *visit, kind *registered, message string, body []byte) error) plugins.Handler {
	return func(c plugins.Call) error {
		args := c.Args()
		if len(args) > 6 {
			return plugins.ErrWrongArity
		}
		kind, err := rt.kindNamed(args[2])
		if err != nil {
			return err
		}
		v, err := rt.open(c, args[3])
		if err != nil {
			return err
		}
		defer v.close()
		if !v.isOf(args[2]) {
			return errOtherKind
		}
		// Clients could otherwise take the time that the courier needs, until every mailbox was full.
		if mail := v.record.outbox; len(mail) > 0 && c.CanBlock() && rt.courier.isBehind(mail[len(mail)-1].To) {
			return c.Block(plugins.Wait{Keys: args[3:4], Type: typeName, WakeOnDelete: true, Until: c.Now() + congestionPause})
		}
		var body []byte
		if len(args) == 6 {
			body = args[5]
		}
		return run(v, kind, v.messageNamed(args[4]), body)
	}
}

func ask(v *visit, kind *registered, message string, body []byte) error {
	reply, err := v.run(kind, message, body, maxClientLetters)
	v.call.Reply().Bulk(reply)
	return err
}

func tell(v *visit, kind *registered, message string, body []byte) error {
	v.call.Reply().OK()
	return v.tell(kind, message, body)
}

func (rt *runtime) clearFailed(retry bool) plugins.Handler {
	return func(c plugins.Call) error {
		v, err := rt.open(c, c.Args()[2])
		if err != nil {
			return err
		}
		defer v.close()
		failures := v.record.failures
		if retry && len(v.record.outbox)+len(failures) > maxLetters {
			return errMailboxFull
		}
		if len(failures) > 0 {
			v.change(v.changes.op(opClear))
		}
		for i := 0; retry && i < len(failures); i++ {
			v.post(failures[i].Letter)
		}
		c.Reply().Int(int64(len(failures)))
		return nil
	}
}

func inspect(c plugins.Call) error {
	value, err := c.Read(c.Args()[2], typeName)
	if err != nil {
		return err
	}
	if !value.Exists() {
		c.Reply().Null()
		return nil
	}
	r, w := recordOf(value, new(record)), c.Reply()
	w.Map(6)
	writePairs(w, "kind", string(r.kind), "state", string(r.state))
	w.BulkString("senders")
	w.Int(int64(len(r.receipts)))
	writeList(w, "outbox", r.outbox, func(l posted) []string { return []string{"to", l.To, "message", l.Message, "body", l.Body} })
	writeList(w, "reminders", r.reminders, func(r durable.Reminder) []string {
		return []string{"name", r.Name, "at", digits(r.At), "message", r.Message, "body", r.Body}
	})
	writeList(w, "set-aside", r.failures, func(f failed) []string {
		return []string{"from", f.from, "to", f.To, "message", f.Message, "body", f.Body, "at", digits(f.at), "reason", f.reason}
	})
	return nil
}

func writePairs(w *resp.Writer, pairs ...string) {
	for _, text := range pairs {
		w.BulkString(text)
	}
}

func writeList[T any](w *resp.Writer, name string, items []T, pairsOf func(T) []string) {
	w.BulkString(name)
	w.Array(len(items))
	for _, item := range items {
		pairs := pairsOf(item)
		w.Map(len(pairs) / 2)
		writePairs(w, pairs...)
	}
}

func scanFailed(c plugins.Call) error {
	const keysPerCall = 10_000
	cursor, err := strconv.ParseUint(string(c.Args()[2]), 10, 64)
	if err != nil {
		return plugins.Error("ERR invalid cursor")
	}
	var keys []string
	cursor = c.Keyspace().Scan(cursor, keysPerCall, func(v plugins.Value) {
		if r, ok := v.Object().(*record); ok && len(r.failures) > 0 {
			keys = append(keys, string(v.Key()))
		}
	})
	c.Reply().Array(2)
	c.Reply().BulkString(strconv.FormatUint(cursor, 10))
	c.Reply().Strings(keys...)
	return nil
}
