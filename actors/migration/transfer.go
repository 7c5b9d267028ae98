package migration

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// pipelineDepth bounds the replies that the target has to hold while it is written to.
	pipelineDepth = 1024
	// waitStep is how long a real server gets before its replicas are counted anew.
	waitStep = 500 * time.Millisecond
	// maxHealthyLag is for how many seconds a real server's replica may have been silent.
	maxHealthyLag = 2

	errConnecting plugins.Error = "IOERR error or timeout connecting to the client"
	errWriting    plugins.Error = "IOERR error or timeout writing to target instance"
	errReading    plugins.Error = "IOERR error or timeout reading to target instance"
	errNoReplicas plugins.Error = "NOREPLICAS The replicas did not confirm the keys in time"
)

// target is a connection of MIGRATE, and what is known of the server behind it.
type target struct {
	*conn
	addr  string
	login []string
	// database is the one that is selected.
	database int64
	// format is what the server reads. It is zero until the server has been asked.
	format   rdb.Format
	isTroupe bool

	// answered tells that a reply has come during this transfer.
	answered bool
	// broken is why the connection cannot be used any more.
	broken error
	usedAt time.Time
}

// outcome is what came of a transfer.
type outcome struct {
	// arrived holds the keys that are safe on the target, and to be deleted here. There may be some beside an error.
	arrived [][]byte
	err     error
	// unsure tells that the importing target may have other keys too, now or later.
	unsure bool
	// wasClosed tells that the connection had been closed while it was idle.
	wasClosed bool
}

// transfer restores values on another server, and returns the keys that are safe there. If
// their slot is migrating, it takes the departure's turn, and then ends it or passes it to a doubt.
func (m *Migration) transfer(ctx context.Context, o order, slot int, values []plugins.Value) (arrived [][]byte, err error) {
	if err := m.equipLate(ctx, slot, o.login); err != nil {
		return nil, err
	}
	if o.departure, err = m.awaitDeparture(ctx, slot, o); err != nil {
		return nil, err
	}
	result := m.connectAndTransfer(ctx, o, values)
	if result.unsure {
		keys := make([][]byte, len(values))
		for i, v := range values {
			keys[i] = bytes.Clone(v.Key())
		}
		m.mailbox.Run(unanswered{o.departure, inBatches(o.database, keys)})
	} else if o.departure != nil {
		o.departure.release()
	}
	return result.arrived, result.err
}

func (m *Migration) connectAndTransfer(ctx context.Context, o order, values []plugins.Value) outcome {
	if t := m.pool.take(o); t != nil {
		if result := m.transferOver(ctx, t, o, values); !result.wasClosed {
			return result
		}
	}
	c, err := m.dial(ctx, o.addr, o.timeout)
	if err != nil {
		m.Logger.Warn("MIGRATE cannot connect", "target", o.addr, "error", err)
		return outcome{err: errConnecting}
	}
	return m.transferOver(ctx, &target{conn: c, addr: o.addr, login: o.login}, o, values)
}

// transferOver gives up t: another MIGRATE may be using it by the time it returns.
func (m *Migration) transferOver(ctx context.Context, t *target, o order, values []plugins.Value) outcome {
	stop := t.closeWith(ctx)
	t.timeout, t.answered = o.timeout, false
	inStep := false
	defer func() { m.pool.release(t, stop() && inStep) }()

	token, taken := noToken, [][]byte(nil)
	// It has no waits of its own, and the end of ctx shows as a broken connection.
	end := m.run(context.WithoutCancel(ctx), protocol.NewTransfer(m.env(m.Logger), time.Now(), o.copy), nil, func(effect protocol.Effect) (done protocol.Done) {
		switch effect.(type) {
		case protocol.TakeToken:
			token, done.Err = m.begin(t, o, values)
			done.Empty = token == noToken
		case protocol.Restore:
			taken, done.Err = m.restore(t, o, token, values)
			done.Empty = len(taken) == 0
		case protocol.AwaitTarget:
			done.Err = t.awaitReplicas()
		}
		return done
	})
	result := outcome{err: end.Err, unsure: end.InDoubt, wasClosed: t.broken != nil && !t.answered && !os.IsTimeout(t.broken)}
	if end.Confirmed {
		result.arrived = taken
	}
	if inStep = t.broken == nil; protocol.IsRefusal(end.Err) {
		result.err = plugins.Errorf("ERR Target instance replied with error: %v", end.Err)
	}
	return result
}

// begin returns the token to send the keys under, or noToken.
func (m *Migration) begin(t *target, o order, values []plugins.Value) (token string, err error) {
	if err := t.prepare(o); err != nil {
		return noToken, err
	}
	for _, v := range values {
		if err := m.Data.Types.Fits(v, t.format); err != nil {
			return noToken, plugins.Errorf("ERR The target cannot hold %v", err)
		}
	}
	view := m.Data.View()
	if d := o.departure; d != nil && protocol.TakesTokens(view.MigratingTo(d.slot)) {
		if token, err := t.takeToken(d.slot, view.Myself().ID); !isForbidden(err) {
			return token, err
		}
	}
	// A frozen server would restore the keys when it wakes, long after the timeout.
	if t.isTroupe && !t.answered {
		if _, err := t.ask("PING"); !protocol.IsRefusal(err) {
			return noToken, err
		}
	}
	return noToken, nil
}

func (t *target) takeToken(slot int, owner string) (string, error) {
	token, err := t.ask("CLUSTER", "IMPORTKEYS", strconv.Itoa(slot), owner)
	if err != nil {
		return noToken, err
	}
	return token, nil
}

// prepare logs in and selects the database. No key is sent before that has worked.
func (t *target) prepare(o order) error {
	if o.login != nil {
		if _, err := t.ask(o.login...); err != nil {
			return err
		}
	}
	if err := t.use(o.database); err != nil || t.format.Usual != 0 {
		return err
	}
	// A user that may not run INFO gets what every server takes.
	info, err := t.ask("INFO", "server")
	if err != nil && !protocol.IsRefusal(err) {
		return err
	}
	t.format = rdb.FormatOf(infoField(info, "redis_version"), infoField(info, "valkey_version"))
	if t.isTroupe = infoField(info, "troupe_version") != ""; t.isTroupe {
		t.format = rdb.Own()
	}
	return nil
}

func (t *target) use(database int64) error {
	if database == t.database {
		return nil
	}
	_, err := t.ask("SELECT", strconv.FormatInt(database, 10))
	if err == nil {
		t.database = database
	}
	return err
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// restore returns the keys that the target took, and the first error.
func (m *Migration) restore(t *target, o order, token string, values []plugins.Value) (taken [][]byte, failure error) {
	for batch := range slices.Chunk(values, pipelineDepth) {
		if err := m.sendValues(t, o, token, batch); err != nil {
			return nil, err
		}
		for _, v := range batch {
			switch _, err := t.read(); {
			case err == nil:
				taken = append(taken, bytes.Clone(v.Key()))
			case protocol.IsRefusal(err):
				failure = cmp.Or(failure, err)
			default:
				return nil, err
			}
		}
	}
	return taken, failure
}

func (m *Migration) sendValues(t *target, o order, token string, values []plugins.Value) error {
	command := [][]byte{[]byte("RESTORE-ASKING")}
	if token != noToken {
		command = [][]byte{[]byte("CLUSTER"), []byte("RESTOREKEY"), []byte(token)}
	}
	var out []byte
	for i, v := range values {
		payload := m.Data.Types.Dump(v, t.format)
		var ttl int64
		if v.ExpiresAt() != 0 {
			ttl = max(v.ExpiresAt()-m.Data.Exec.Now(), 1)
		}
		args := append(slices.Clip(command), v.Key(), strconv.AppendInt(nil, ttl, 10), payload)
		if o.replace {
			args = append(args, []byte("REPLACE"))
		}
		if out = resp.AppendCommand(out, args...); len(out) >= writeStep || i == len(values)-1 {
			if err := t.write(out); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	return nil
}

// awaitReplicas returns nil once the replicas that could replace the target have what was sent.
func (t *target) awaitReplicas() error {
	if t.isTroupe {
		// The target gives up a little earlier, so that its reason arrives in time.
		_, err := t.ask("CLUSTER", "AWAITREPLICAS", millis(t.timeout-t.timeout/8))
		if !isForbidden(err) {
			return err
		}
	}
	if err := t.awaitByCount(); !isForbidden(err) {
		return err
	}
	return nil
}

// awaitByCount does with INFO and WAIT what it can for a real server.
func (t *target) awaitByCount() error {
	for deadline := time.Now().Add(t.timeout); time.Now().Before(deadline); {
		info, err := t.ask("INFO", "replication")
		healthy := healthyReplicas(info)
		if healthy == 0 {
			return err
		}
		reply, err := t.ask("WAIT", strconv.Itoa(healthy), millis(min(waitStep, t.timeout/2)))
		if confirmed, _ := strconv.Atoi(reply); err != nil || confirmed >= healthy {
			return err
		}
	}
	return protocol.Refusal(errNoReplicas)
}

func healthyReplicas(info string) (count int) {
	for line := range strings.Lines(info) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ",lag=")
		seconds, _, _ := strings.Cut(rest, ",")
		if lag, err := strconv.Atoi(seconds); err == nil && lag <= maxHealthyLag && strings.Contains(line, ",state=online,") {
			count++
		}
	}
	return count
}

// isForbidden recognizes the answer to a command that this user lacks, or that the server does.
func isForbidden(err error) bool { return refusedWith(err, "NOPERM", "ERR unknown") }

func millis(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 1), 10) }

func (t *target) ask(args ...string) (string, error) {
	if err := t.write(resp.AppendCommand(nil, args...)); err != nil {
		return "", err
	}
	return t.read()
}

func (t *target) write(commands []byte) error {
	if _, t.broken = t.Write(commands); t.broken != nil {
		return errWriting
	}
	return nil
}

func (t *target) read() (string, error) {
	text, err := t.reply()
	if err != nil && !protocol.IsRefusal(err) {
		t.broken = err
		return "", errReading
	}
	t.answered = true
	return text, err
}
