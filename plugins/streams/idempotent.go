package streams

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// origin is the option IDMP or IDMPAUTO of XADD. The latter has no message name.
type origin struct{ producer, message []byte }

// parseOption returns how many arguments it has used, which is 0 if they do not start with either option.
func (o *origin) parseOption(args [][]byte) (used int, err error) {
	option := "IDMP"
	switch {
	case len(args) > 2 && plugins.Is(args[0], option):
		used = 3
	case len(args) > 1 && plugins.Is(args[0], "IDMPAUTO"):
		option, used = "IDMPAUTO", 2
	default:
		return 0, nil
	}
	switch {
	case o.producer != nil:
		return 0, plugins.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0:
		return 0, plugins.Errorf("ERR syntax error, %s requires a non-empty producer ID", option)
	case len(args[used-1]) == 0:
		return 0, plugins.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
	}
	if o.producer = args[1]; used == 3 {
		o.message = args[2]
	}
	return used, nil
}

// name returns what tells the message from its producer's others. That of IDMPAUTO ignores the order of the fields.
func (o *origin) name(pairs [][]byte) string {
	if o.message != nil {
		return string(o.message)
	}
	// The digest is saved with the stream, so it must be the one that Redis would take.
	var sum, parity xxh3.Uint128
	var text []byte
	for pair := range slices.Chunk(pairs, 2) {
		text = append(binary.LittleEndian.AppendUint64(append(text[:0], pair[0]...), uint64(len(pair[0]))), pair[1]...)
		hash := xxh3.Hash128(text)
		sum, parity = xxh3.Uint128{Hi: sum.Hi + hash.Hi, Lo: sum.Lo + hash.Lo}, xxh3.Uint128{Hi: parity.Hi ^ hash.Hi, Lo: parity.Lo ^ hash.Lo}
	}
	text = binary.LittleEndian.AppendUint64(text[:0], sum.Lo^bits.RotateLeft64(parity.Hi, 1))
	return string(binary.LittleEndian.AppendUint64(text, sum.Hi^bits.RotateLeft64(parity.Lo, 1)))
}

// addOnce is XADD for a message with an origin. It replicates as commands of which every server has the first.
func (p *plugin) addOnce(s *editor, add *addition) error {
	c, name := s.call, add.origin.name(add.pairs)
	if s.stream != nil {
		earlier, repeated := s.producers.find(add.origin.producer, name, c.Now())
		// Redis sends its replicas the id of a new message, and a repeated one as it came.
		if c.Replaying() {
			repeated = add.autoMS && s.producers != nil
		}
		if repeated {
			s.producers.duplicates++
			earlier.write(c.Reply())
			return nil
		}
	}
	if err := s.mayExtend(); err != nil {
		return err
	}
	added, err := s.add(add, p.nodeLimit())
	if err != nil {
		return err
	}
	added.addTo(c.Effect("XADD").Bytes(s.key)).Bytes(add.pairs...)
	p.remember(s, add.origin.producer, receipt{name, added})
	if s.trimAndReport(add.trim) > 0 && !add.trim.looksAtGroups() {
		c.Effect("XTRIM").Bytes(s.key).Text("MAXLEN", "=").Int(s.length)
	}
	return nil
}

func (e *editor) mayExtend() error { return e.call.Replicable(e.key, rdb.ExtendedStream) }

// retentionOf returns a stream's own retention, or else the node's.
func (p *plugin) retentionOf(s *stream) retention {
	if s.producers != nil {
		return s.producers.retention
	}
	return p.retention()
}

func (p *plugin) retention() retention {
	return retention{p.rememberSeconds.Get(), p.rememberEntries.Get()}
}

func (p *plugin) remember(s *editor, producer []byte, r receipt) {
	if s.producers == nil {
		// A replica's settings may differ.
		s.retain(p.retention())
	}
	s.producers.remember(producer, r)
	s.producers.added++
	s.changed("")
	r.entry.addTo(s.call.Effect("XIDMPRECORD").Bytes(s.key, producer).Text(r.name))
}

// retain sets the retention, and forgets every message.
func (e *editor) retain(r retention) {
	old := cmp.Or(e.producers, new(producers))
	e.producers = &producers{retention: r, added: old.added, duplicates: old.duplicates}
	e.changed("")
	e.call.Effect("XCFGSET").Bytes(e.key).Text("IDMP-DURATION").Int(r.seconds).Text("IDMP-MAXSIZE").Int(r.entries)
}

func (p *plugin) xcfgset(c plugins.Call) error {
	s, err := editExisting(c)
	if err != nil {
		return err
	}
	given, err := parseRetention(c.Args()[2:])
	if err != nil {
		return err
	}
	old := p.retentionOf(s.stream)
	if wanted := (retention{cmp.Or(given.seconds, old.seconds), cmp.Or(given.entries, old.entries)}); wanted != old || s.producers == nil {
		if err := s.mayExtend(); err != nil {
			return err
		}
		s.retain(wanted)
		s.producers.overrides = wanted.isUsual() && !p.retention().isUsual()
	}
	c.Reply().OK()
	return nil
}

// parseRetention leaves zero what is not given.
func parseRetention(args [][]byte) (r retention, err error) {
	if len(args) == 0 {
		return r, plugins.Error("ERR At least one parameter must be specified")
	}
	parse := func(name string, value *int64, most int64, unit string) (err error) {
		if *value != 0 {
			return plugins.Errorf("ERR %s specified multiple times", name)
		}
		if *value, err = plugins.Int(args[1]); err == nil && (*value < 1 || *value > most) {
			return plugins.Errorf("ERR %s must be between 1 and %d %s", name, most, unit)
		}
		return err
	}
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) > 1 && plugins.Is(args[0], "IDMP-DURATION"):
			err = parse("IDMP-DURATION", &r.seconds, mostSeconds, "seconds")
		case len(args) > 1 && plugins.Is(args[0], "IDMP-MAXSIZE"):
			err = parse("IDMP-MAXSIZE", &r.entries, mostEntries, "entries")
		default:
			return r, plugins.ErrSyntax
		}
	}
	return r, err
}

func (p *plugin) xidmprecord(c plugins.Call) error {
	producer, name := c.Args()[2], string(c.Args()[3])
	entry, err := parseID(c.Args()[4])
	switch {
	case err != nil:
		return err
	case len(producer) == 0:
		return plugins.Error("ERR producer ID must be non-empty")
	case name == "":
		return plugins.Error("ERR idempotent ID must be non-empty")
	}
	s, err := editExisting(c)
	if err != nil {
		return err
	}
	if _, exists := s.find(entry); !exists {
		return plugins.Error("ERR No such message in stream")
	}
	// By its master's clock, an earlier receipt of the name has expired.
	switch earlier, found := s.producers.find(producer, name, c.Now()); {
	case found && earlier == entry:
	case found && !c.Replaying():
		return plugins.Error("ERR IID already exists for this producer with a different stream ID")
	default:
		if err := s.mayExtend(); err != nil {
			return err
		}
		p.remember(&s, producer, receipt{name, entry})
	}
	c.Reply().OK()
	return nil
}
