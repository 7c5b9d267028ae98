package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
	"github.com/troupekv/troupe/transport/resp"
)

// maxRefusedOpens is how often a module may ask for a key beyond once to read it and once to write it.
const maxRefusedOpens = 1000

// maxAhead is the size of the largest value that a module gets before it asks.
const maxAhead = 4 << 10

// bridge is the node's side of one run of a module's command. It trusts nothing that the module says.
type bridge struct {
	*Service
	module *module
	call   plugins.Call
	// keys are those that the command declares.
	keys []plugins.KeyRef
	// ahead is the first of those, if it has been opened unasked and is still open.
	ahead plugins.Entry
	// opened counts the module's questions since its entries were last closed. Each takes memory until then.
	opened int
	// endTrial is set once the module has invoked a command, whose changes may have to be undone.
	endTrial func(error) error
	user     []byte
	changes  []abi.Change
	entries  []plugins.Entry
}

func (s *Service) handler(m *module, index int64) plugins.Handler {
	return func(c plugins.Call) error {
		if c.Replaying() {
			return errors.New("a sandboxed command is not replayed")
		}
		err := m.use(func(in *instance) (err error) {
			x := &in.bridge
			x.Service, x.module, x.call, x.opened, x.keys = s, m, c, 0, exec.SpecOf(c).KeysIn(c.Args(), x.keys[:0])
			defer func() {
				if x.endTrial != nil {
					err = x.endTrial(err)
				}
				x.call, x.endTrial, x.ahead = nil, nil, nil
			}()
			client := c.Client()
			x.user = append(x.user[:0], client.User()...)
			given := abi.Call{
				Handler: index, Now: c.Now(), Database: int64(c.Database()), ClientID: client.ID(),
				RESP3: c.Reply().RESP3, CanBlock: c.CanBlock(), User: x.user, Args: c.Args(),
			}
			x.openAhead(&given)
			kind, outcome, err := in.run(in.next[:0].Int(abi.Command).Call(&given))
			if err != nil {
				return err
			}
			return x.finish(kind, outcome)
		})
		if err != nil {
			return s.handOverCommand(m, index, c, err)
		}
		return nil
	}
}

// openAhead sends a small first key along with a command that declares to change it, which spares the module its question.
func (x *bridge) openAhead(given *abi.Call) {
	if len(x.keys) == 0 || x.keys[0].Use&(plugins.RW|plugins.OW) == 0 {
		return
	}
	entry, err := x.call.Write(given.Args[x.keys[0].Index], typeName)
	if err != nil && !errors.Is(err, plugins.ErrWrongType) {
		return // The module hears of it if it asks.
	}
	if stored := x.module.show(entry); len(stored.Value) <= maxAhead {
		x.ahead, given.Opened, given.Stored = entry, int64(x.keys[0].Index), stored
	}
}

func (x *bridge) finish(kind int64, outcome *abi.Reader) error {
	x.readChanges(outcome)
	if kind != abi.Blocked {
		reply := x.call.Reply()
		start := reply.Len()
		reply.Raw(outcome.Bytes())
		if err := exec.CheckReply(x.call, start); err != nil {
			return err
		}
		return x.apply(outcome)
	}
	wait := outcome.Wait()
	for i, key := range wait.Keys {
		if wait.Keys[i] = x.declared(key); wait.Keys[i] == nil {
			return x.strayKey(key)
		}
	}
	if slices.Contains(x.module.Types, wait.Type) {
		wait.Type = typeName
	}
	if err := x.apply(outcome); err != nil {
		return err
	}
	return x.call.Block(wait)
}

// declared returns the argument that is a given key, or nil.
func (x *bridge) declared(key []byte) []byte {
	for _, ref := range x.keys {
		if arg := x.call.Args()[ref.Index]; bytes.Equal(arg, key) {
			return arg
		}
	}
	return nil
}

func (x *bridge) strayKey(key []byte) error {
	return fmt.Errorf("plugin %s may use only the keys that its command declares, and not %.64q", x.module.name, key)
}

func failure(answer abi.Message, err error) abi.Message { return answer.Text(plugins.ErrorText(err)) }

func (x *bridge) open(answer abi.Message, question *abi.Reader) abi.Message {
	named, writing := question.Bytes(), question.Bool()
	var (
		value plugins.Value
		err   error
	)
	x.opened++
	switch key := x.declared(named); {
	case key == nil:
		err = x.strayKey(named)
	case x.opened > 2*len(x.keys)+maxRefusedOpens:
		err = fmt.Errorf("plugin %s opens its keys again and again", x.module.name)
	case writing:
		value, err = x.call.Write(key, plugins.Any)
	default:
		value, err = x.call.Read(key, plugins.Any)
	}
	if err != nil {
		return failure(answer, err)
	}
	return answer.Text("").Stored(x.module.show(value))
}

// readChanges reads at most one change more than the command has keys, which is enough to refuse the message.
func (x *bridge) readChanges(message *abi.Reader) {
	count := min(message.Len(), len(x.keys)+1)
	x.changes = slices.Grow(x.changes[:0], count)[:count]
	for i := range x.changes {
		message.Change(&x.changes[i])
	}
}

// apply makes all of the changes that a message began with, or none. The message must have been read to its end.
func (x *bridge) apply(message *abi.Reader) error {
	if message.Err() != nil || len(x.changes) > len(x.keys) {
		return fmt.Errorf("plugin %s sent %w", x.module.name, abi.ErrMalformed)
	}
	x.entries = x.entries[:0]
	for i := range x.changes {
		entry, err := x.prepare(&x.changes[i])
		if err != nil {
			return err
		}
		x.entries = append(x.entries, entry)
	}
	for i, entry := range x.entries {
		x.module.store(x.call, entry, &x.changes[i])
	}
	return nil
}

func (x *bridge) prepare(change *abi.Change) (plugins.Entry, error) {
	key, typ := x.declared(change.Key), typeName
	switch {
	case key == nil:
		return nil, x.strayKey(change.Key)
	case int64(len(change.Value)) > x.host.MaxBulkLen() || change.ExpiresAt < 0:
		return nil, fmt.Errorf("plugin %s stores a value above proto-max-bulk-len, or a negative expiry", x.module.name)
	case change.Type == abi.String && x.hasStrings:
		typ = abi.StringType
	case change.Type != abi.None && uint64(change.Type-abi.FirstOwn) >= uint64(len(x.module.Types)):
		return nil, fmt.Errorf("plugin %s stores a type that it does not have", x.module.name)
	}
	if x.ahead != nil && typ == typeName && bytes.Equal(key, x.call.Args()[x.keys[0].Index]) {
		return x.ahead, nil
	}
	entry, err := x.call.Write(key, typ)
	if errors.Is(err, plugins.ErrWrongType) {
		err = nil // The module has had its say on that.
	}
	return entry, err
}

// invoke takes a copy of the message, since the invoked command may keep its arguments.
func (x *bridge) invoke(answer, message abi.Message) abi.Message {
	question := abi.Read(message)
	question.Int()
	x.readChanges(&question)
	reply := resp.Writer{RESP3: question.Bool(), Limit: int(x.module.limits.memory)}
	args := abi.ReadList(&question, nil, (*abi.Reader).Bytes)
	if x.ahead = nil; x.endTrial == nil {
		x.endTrial = exec.Tentatively(x.call)
	}
	// The module has closed its entries, so it could not go on without their changes.
	if err := x.apply(&question); err != nil {
		panic(err)
	}
	err := x.checkInvocation(args)
	if err == nil {
		x.opened, err = 0, x.call.Invoke(&reply, args)
	}
	if err != nil {
		return failure(answer, err)
	}
	return answer.Text("").Bytes(reply.Bytes()).Bool(x.call.Changed())
}

// checkInvocation allows PUBLISH and its kin, and the commands that use only keys of the module's own.
func (x *bridge) checkInvocation(args [][]byte) error {
	if len(args) == 0 {
		return plugins.ErrUnknownCommand
	}
	spec, err := x.Data.Commands.Resolve(args)
	if err != nil {
		return err
	}
	keys, flags := spec.KeysIn(args, nil), spec.FlagsOf(args)
	const publishes, beyond = plugins.PubSub | plugins.MayWrite, plugins.NodeWide | plugins.Exclusive | plugins.Migrates | plugins.Admin
	if flags&publishes == publishes {
		return nil
	}
	if len(keys) == 0 || flags&beyond != 0 || spec.Databases != nil || spec.Installed || !spec.Confined {
		return fmt.Errorf("plugin %s cannot invoke '%s', which may reach beyond its keys", x.module.name, spec.FullName)
	}
	for _, ref := range keys {
		if x.declared(args[ref.Index]) == nil {
			return x.strayKey(args[ref.Index])
		}
	}
	return nil
}
