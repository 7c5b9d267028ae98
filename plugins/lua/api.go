package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/hashicorp/go-hclog"
	glua "github.com/yuin/gopher-lua"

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
func (r *runner) commonAPI(L *glua.LState) *glua.LTable {
	api := vm.Library(L, map[string]glua.LGFunction{"log": r.log})
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		api.RawSetString(name, glua.LNumber(level))
	}
	api.RawSetString("REDIS_VERSION", glua.LString(redisVersion))
	api.RawSetString("REDIS_VERSION_NUM", glua.LNumber(redisVersionNumber))
	return api
}

func (r *runner) runtimeAPI(L *glua.LState) *glua.LTable {
	api := L.SetFuncs(r.commonAPI(L), map[string]glua.LGFunction{
		"call":          func(L *glua.LState) int { return r.invoke(L, true) },
		"pcall":         func(L *glua.LState) int { return r.invoke(L, false) },
		"acl_check_cmd": r.checkPermission,
		"setresp":       r.setProtocol,
		"error_reply":   errorReply,
		"status_reply":  statusReply,
		"sha1hex":       sha1Hex,
		"set_repl":      setReplication,
		// Effects are always what is replicated, and there is no debugger to stop in.
		"replicate_commands": func(L *glua.LState) int { return vm.Return(L, glua.LTrue) },
		"breakpoint":         func(L *glua.LState) int { return vm.Return(L, glua.LFalse) },
		"debug":              func(*glua.LState) int { return 0 },
	})
	for name, value := range map[string]int{"REPL_NONE": 0, "REPL_AOF": 1, "REPL_SLAVE": 2, "REPL_REPLICA": 2, "REPL_ALL": replicateAll} {
		api.RawSetString(name, glua.LNumber(value))
	}
	return api
}

// tagged returns a table with one field, as replies other than plain ones are represented.
func tagged(L *glua.LState, tag string, value glua.LValue) *glua.LTable {
	t := L.CreateTable(0, 1)
	t.RawSetString(tag, value)
	return t
}

func errorTable(L *glua.LState, message string) *glua.LTable {
	return tagged(L, "err", glua.LString(message))
}

// refuse raises an error of the API, which unlike Lua's own has no position.
func refuse(L *glua.LState, message string) { L.Error(errorTable(L, "ERR "+message), 0) }

// invoke is redis.call if raise is set, and otherwise redis.pcall.
func (r *runner) invoke(L *glua.LState, raise bool) int {
	vm.Charge(L, 16*vm.StepCost)
	args, err := r.commandArgs(L)
	if err == nil {
		err = r.execute(args)
	}
	if r.crash != nil {
		err = errKilled
	}
	if err == errKilled || err == plugins.ErrSlotMoving { //nolint:errorlint // They are never wrapped.
		r.machine.Abort(err)
		return 0
	}
	var result glua.LValue
	if err != nil {
		result = errorTable(L, commandError(err))
	} else {
		vm.Charge(L, r.answer.Len())
		result = (&replyReader{L, r.answer.Bytes()}).value()
	}
	if raise && (err != nil || r.answer.Len() > 0 && r.answer.Bytes()[0] == '-') {
		L.Error(result, 0)
	}
	return vm.Return(L, result)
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
func (r *runner) commandArgs(L *glua.LState) ([][]byte, error) {
	if L.GetTop() == 0 {
		return nil, plugins.Error("ERR Please specify at least one argument for this call")
	}
	const longestNumber = 32
	size := 0
	for i := range L.GetTop() {
		text, _ := L.Get(i + 1).(glua.LString)
		size += max(len(text), longestNumber)
	}
	if vm.Charge(L, size); cap(r.invokeText) < size {
		r.invokeText = make([]byte, 0, size+512)
	}
	args, text := r.invokeArgs[:0], r.invokeText[:0]
	for i := range L.GetTop() {
		start := len(text)
		switch arg := L.Get(i + 1).(type) {
		case glua.LString:
			text = append(text, arg...)
		case glua.LNumber:
			text = resp.AppendFloat(text, float64(arg)+0) // Adding zero turns -0 into 0.
		default:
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

func (r *runner) checkPermission(L *glua.LState) int {
	args, err := r.commandArgs(L)
	if err != nil {
		L.Error(errorTable(L, commandError(err)), 0)
	}
	switch err = r.call.Permitted(args); {
	case errors.Is(err, plugins.ErrUnknownCommand):
		refuse(L, "Invalid command passed to server.acl_check_cmd()")
	case errors.Is(err, plugins.ErrWrongArity):
		refuse(L, "Wrong number of args for server.acl_check_cmd()")
	}
	return vm.Return(L, glua.LBool(err == nil))
}

func (r *runner) setProtocol(L *glua.LState) int {
	if L.GetTop() != 1 {
		refuse(L, "server.setresp() requires one argument.")
	}
	version, _ := vm.ToNumber(L.Get(1))
	if version != 2 && version != 3 {
		refuse(L, "RESP version must be 2 or 3.")
	}
	r.answer.RESP3 = version == 3
	return 0
}

func (r *runner) log(L *glua.LState) int {
	if L.GetTop() < 2 {
		refuse(L, "server.log() requires two arguments or more.")
	}
	level, ok := vm.ToNumber(L.Get(1))
	if !ok {
		refuse(L, "First argument must be a number (log level).")
	}
	levels := []hclog.Level{hclog.Trace, hclog.Debug, hclog.Info, hclog.Warn}
	if !(level >= 0 && int(min(level, 9)) < len(levels)) {
		refuse(L, "Invalid log level.")
	}
	message := vm.Builder{L: L}
	for i := 2; i <= L.GetTop(); i++ {
		if word, ok := vm.ToString(L.Get(i)); ok {
			if i > 2 {
				message.AddByte(' ')
			}
			message.Add(word)
		}
	}
	r.plugin.host.Logger().Log(levels[int(level)], "script message", "script", r.name, "text", hclog.Quote(message.Value()))
	return 0
}

func errorReply(L *glua.LState) int {
	text, ok := L.Get(1).(glua.LString)
	if !ok || L.GetTop() != 1 {
		return vm.Return(L, errorTable(L, "ERR wrong number or type of arguments"))
	}
	message := strings.Trim(strings.TrimPrefix(string(text), "-"), "\r\n")
	if !strings.Contains(message, " ") {
		message = "ERR " + message // One word is a message without a code.
	}
	return vm.Return(L, errorTable(L, message))
}

func statusReply(L *glua.LState) int {
	if L.Get(1).Type() != glua.LTString || L.GetTop() != 1 {
		return vm.Return(L, errorTable(L, "ERR wrong number or type of arguments"))
	}
	return vm.Return(L, tagged(L, "ok", L.Get(1)))
}

func sha1Hex(L *glua.LState) int {
	if L.GetTop() != 1 {
		refuse(L, "wrong number of arguments")
	}
	text, _ := vm.ToString(L.Get(1))
	vm.Charge(L, len(text))
	sum := sha1.Sum([]byte(text))
	return vm.Return(L, glua.LString(hex.EncodeToString(sum[:])))
}

func setReplication(L *glua.LState) int {
	if L.GetTop() != 1 {
		refuse(L, "server.set_repl() requires one argument.")
	}
	switch targets, _ := vm.ToNumber(L.Get(1)); targets {
	case replicateAll:
	case 0, 1, 2:
		refuse(L, "set_repl() supports only REPL_ALL: a replica always gets every write")
	default:
		refuse(L, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}
