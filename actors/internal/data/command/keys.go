package command

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// KeysIn appends the keys of a call to found. Arguments that do not fit the
// declaration yield no keys; the handler then reports what is wrong with them.
func (s *Spec) KeysIn(args [][]byte, found []plugins.KeyRef) []plugins.KeyRef {
	if s.FindKeys != nil {
		return s.FindKeys(args, found)
	}
	for i := range s.Keys {
		k := &s.Keys[i]
		first, last := span(k, args)
		use := s.UseOf(k, args)
		for at := first; at <= last; at += max(k.Step, 1) {
			found = append(found, plugins.KeyRef{Index: at, Use: use})
		}
	}
	return found
}

// UseOf returns how a call uses the keys of one of the command's specs.
func (s *Spec) UseOf(k *plugins.KeySpec, args [][]byte) plugins.KeyUse {
	if s.KeyUseFor != nil {
		return s.KeyUseFor(args)
	}
	return k.Use
}

// span returns the first and last index of a spec's keys, or an empty range.
func span(k *plugins.KeySpec, args [][]byte) (first, last int) {
	first = k.Index
	if k.Keyword != "" {
		first = afterKeyword(k, args)
	}
	if first <= 0 || first >= len(args) {
		return 0, -1
	}
	switch {
	case k.Counted:
		count, ok := resp.ParseInt(args[first])
		if !ok || count < 0 || count >= int64(len(args)) {
			return 0, -1
		}
		first++
		last = first + (int(count)-1)*max(k.Step, 1)
	case k.Last >= 0:
		last = first + k.Last
	case k.Limit > 1:
		last = first + (len(args)-first)/k.Limit + k.Last
	default:
		last = len(args) + k.Last
	}
	if last >= len(args) {
		return 0, -1
	}
	return first, last
}

// afterKeyword searches forwards, or backwards from a negative index.
func afterKeyword(k *plugins.KeySpec, args [][]byte) int {
	at, step := k.Index, 1
	if at < 0 {
		at, step = len(args)+at, -1
	}
	for ; at >= 1 && at < len(args); at += step {
		if plugins.Is(args[at], k.Keyword) {
			return at + 1
		}
	}
	return 0
}
