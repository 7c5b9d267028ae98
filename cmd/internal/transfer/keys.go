package transfer

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// commandTable finds the keys of commands, by what the target says of them.
type commandTable struct {
	server *redis.Client
	info   map[string]*redis.CommandInfo
}

func loadCommands(ctx context.Context, server *redis.Client) (*commandTable, error) {
	info, err := server.Command(ctx).Result()
	return &commandTable{server, info}, err
}

// keysOf returns at least one key. It asks the server only where their places depend on the arguments.
func (t *commandTable) keysOf(ctx context.Context, name string, args [][]byte) (keys [][]byte, err error) {
	info := t.info[name]
	if info == nil {
		return nil, errors.New("the target does not have this command")
	}
	if info.FirstKeyPos <= 0 || int(info.FirstKeyPos) >= len(args) || slices.Contains(info.Flags, "movablekeys") {
		return t.ask(ctx, args)
	}
	first, last := int(info.FirstKeyPos), min(int(info.LastKeyPos), len(args)-1)
	if last < 0 {
		last += len(args)
	}
	if first >= last {
		return args[first : first+1], nil
	}
	for i := first; i <= last; i += int(max(info.StepCount, 1)) {
		keys = append(keys, args[i])
	}
	return keys, nil
}

func (t *commandTable) ask(ctx context.Context, args [][]byte) (keys [][]byte, err error) {
	names, err := t.server.CommandGetKeys(ctx, asAny(args)...).Result()
	for _, name := range names {
		keys = append(keys, []byte(name))
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("it names no key, so the target cannot tell where it belongs")
	}
	return keys, err
}

// isKeyAt tells a key from another argument of the same text, by whether the keys change with it.
func (t *commandTable) isKeyAt(ctx context.Context, name string, args [][]byte, index int) (bool, error) {
	marked, mark := slices.Clone(args), []byte(rand.Text())
	marked[index] = mark
	keys, err := t.keysOf(ctx, name, marked)
	if _, refused := errors.AsType[redis.Error](err); refused {
		return false, nil
	}
	return slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, mark) }), err
}
