package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	redisVersion       = "7.2.4"
	redisVersionNumber = 0x070204

	replicateAll = 3
)

// commonAPI is the part of the table "redis" that a library's top level has too.
func (r *runner) commonAPI(th *vm.Thread) *vm.Table {
	api := th.Library(map[string]vm.Native{"log": r.log})
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		api.SetField(th, name, vm.Number(level))
	}
	api.SetField(th, "REDIS_VERSION", vm.String(redisVersion))
	api.SetField(th, "REDIS_VERSION_NUM", vm.Number(redisVersionNumber))
	return api
}

func (r *runner) runtimeAPI(th *vm.Thread) *vm.Table {
	api := r.commonAPI(th).Define(th, map[string]vm.Native{
		"call":          func(th *vm.Thread) int { return r.invoke(th, true) },
		"pcall":         func(th *vm.Thread) int { return r.invoke(th, false) },
		"acl_check_cmd": r.checkPermission,
		"setresp":       r.setProtocol,
		"error_reply":   errorReply,
		"status_reply":  statusReply,
		"sha1hex":       sha1Hex,
		"set_repl":      setReplication,
		// Effects are always what is replicated, and there is no debugger to stop in.
		"replicate_commands": func(th *vm.Thread) int { return th.Return(vm.Bool(true)) },
		"breakpoint":         func(th *vm.Thread) int { return th.Return(vm.Bool(false)) },
		"debug":              func(*vm.Thread) int { return 0 },
	})
	for name, value := range map[string]int{"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": replicateAll} {
		api.SetField(th, name, vm.Number(value))
	}
	return api
}

// tagged returns a table with one field, as replies other than plain ones are represented.
func tagged(th *vm.Thread, tag string, value vm.Value) vm.Value {
	t := th.NewTable(0, 1)
	t.SetField(th, tag, value)
	return t.Value()
}

func errorTable(th *vm.Thread, message string) vm.Value {
	return tagged(th, "err", th.NewString(message))
}

// refuse raises an error of the API, which unlike Lua's own has no position.
func refuse(th *vm.Thread, message string) { th.Throw(errorTable(th, "ERR "+message)) }

// invoke is redis.call if raise is set, and otherwise redis.pcall.
func (r *runner) invoke(th *vm.Thread, raise bool) int {
	th.Charge(16 * vm.StepCost)
	args, err := r.commandArgs(th)
	if err == nil {
		err = r.execute(args)
	}
	if r.crash != nil {
		err = errKilled
	}
	if err == errKilled || err == errFunctionKilled || err == plugins.ErrSlotMoving { //nolint:errorlint // They are never wrapped.
		th.Abort(err)
	}
	var result vm.Value
	if err != nil {
		result = errorTable(th, commandError(err))
	} else {
		th.Charge(r.answer.Len())
		result = (&replyReader{th, r.answer.Bytes()}).value()
	}
	if raise && (err != nil || r.answer.Len() > 0 && r.answer.Bytes()[0] == '-') {
		th.Throw(result)
	}
	return th.Return(result)
}

func (r *runner) execute(args [][]byte) error {
	defer func() { r.crash = recover() }()
	r.answer.Truncate(0)
	r.answer.Limit = int(r.plugin.memoryLimit.Get())
	invoke := func() error { return r.call.Invoke(&r.answer, args) }
	var err error
	if r.slow == nil {
		err = invoke()
	} else {
		err = r.slow.invoke(r.call, invoke)
	}
	if err == nil && r.answer.Full() {
		return plugins.Error("ERR The command's reply is larger than lua-max-memory")
	}
	return err
}

// commandArgs converts the running function's arguments, into reused memory.
func (r *runner) commandArgs(th *vm.Thread) ([][]byte, error) {
	if th.Top() == 0 {
		return nil, plugins.Error("ERR Please specify at least one argument for this call")
	}
	const longestNumber = 32
	size := 0
	for i := range th.Top() {
		text, _ := th.Arg(i + 1).AsString()
		size += max(len(text), longestNumber)
	}
	if th.Charge(size); cap(r.invokeText) < size {
		th.Allocate(size)
		r.invokeText = make([]byte, 0, size+512)
	}
	args, text := r.invokeArgs[:0], r.invokeText[:0]
	for i := range th.Top() {
		start := len(text)
		if word, ok := th.Arg(i + 1).AsString(); ok {
			text = append(text, word...)
		} else if f, ok := th.Arg(i + 1).AsNumber(); ok {
			text = resp.AppendFloat(text, f+0) // Adding zero turns -0 into 0.
		} else {
			return nil, plugins.Error("ERR Command arguments must be strings or integers")
		}
		args = append(args, text[start:len(text):len(text)])
	}
	r.invokeArgs = args
	return args, nil
}

func commandError(err error) string {
	switch {
	case errors.Is(err, plugins.ErrUnknownCommand):
		return "ERR Unknown command called from script"
	case errors.Is(err, plugins.ErrWrongArity):
		return "ERR Wrong number of args calling command from script"
	}
	message := plugins.ErrorText(err)
	if reason, denied := strings.CutPrefix(message, "NOPERM "); denied {
		return "ERR ACL failure in script: " + reason
	}
	return message
}

func (r *runner) checkPermission(th *vm.Thread) int {
	args, err := r.commandArgs(th)
	if err != nil {
		th.Throw(errorTable(th, commandError(err)))
	}
	switch err = r.call.Permitted(args); {
	case errors.Is(err, plugins.ErrUnknownCommand):
		refuse(th, "Invalid command passed to server.acl_check_cmd()")
	case errors.Is(err, plugins.ErrWrongArity):
		refuse(th, "Wrong number of args for server.acl_check_cmd()")
	}
	return th.Return(vm.Bool(err == nil))
}

func (r *runner) setProtocol(th *vm.Thread) int {
	if th.Top() != 1 {
		refuse(th, "server.setresp() requires one argument.")
	}
	version, _ := th.Arg(1).ToNumber()
	if version != 2 && version != 3 {
		refuse(th, "RESP version must be 2 or 3.")
	}
	r.answer.RESP3 = version == 3
	return 0
}

func (r *runner) log(th *vm.Thread) int {
	if th.Top() < 2 {
		refuse(th, "server.log() requires two arguments or more.")
	}
	level, ok := th.Arg(1).ToNumber()
	if !ok {
		refuse(th, "First argument must be a number (log level).")
	}
	levels := []hclog.Level{hclog.Trace, hclog.Debug, hclog.Info, hclog.Warn}
	if !(level >= 0 && int(min(level, 9)) < len(levels)) {
		refuse(th, "Invalid log level.")
	}
	message := vm.Builder{Thread: th}
	for i := 2; i <= th.Top(); i++ {
		if word, ok := th.Arg(i).ToString(); ok {
			if i > 2 {
				message.AddByte(' ')
			}
			message.Add(word)
		}
	}
	r.plugin.host.Logger().Log(levels[int(level)], "script message", "script", r.name, "text", hclog.Quote(message.String()))
	return 0
}

func errorReply(th *vm.Thread) int {
	text, ok := th.Arg(1).AsString()
	if !ok || th.Top() != 1 {
		return th.Return(errorTable(th, "ERR wrong number or type of arguments"))
	}
	message := strings.Trim(strings.TrimPrefix(text, "-"), "\r\n")
	if !strings.Contains(message, " ") {
		message = "ERR " + message // One word is a message without a code.
	}
	return th.Return(errorTable(th, message))
}

func statusReply(th *vm.Thread) int {
	if th.Arg(1).Type() != "string" || th.Top() != 1 {
		return th.Return(errorTable(th, "ERR wrong number or type of arguments"))
	}
	return th.Return(tagged(th, "ok", th.Arg(1)))
}

func sha1Hex(th *vm.Thread) int {
	if th.Top() != 1 {
		refuse(th, "wrong number of arguments")
	}
	text, _ := th.Arg(1).ToString()
	th.Charge(len(text))
	sum := sha1.Sum([]byte(text))
	return th.Return(vm.String(hex.EncodeToString(sum[:])))
}

func setReplication(th *vm.Thread) int {
	if th.Top() != 1 {
		refuse(th, "server.set_repl() requires one argument.")
	}
	switch targets, _ := th.Arg(1).ToNumber(); targets {
	case replicateAll:
	case 0, 1, 2:
		refuse(th, "set_repl() supports only REPL_ALL: a replica always gets every write")
	default:
		refuse(th, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}
