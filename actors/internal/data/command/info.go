package command

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// These follow the order of the bits of plugins.Flags and plugins.KeyUse.
// Later flags are Troupe's own, and are not shown.
const (
	flagNames = "write readonly denyoom admin pubsub noscript blocking loading stale " +
		"skip_monitor skip_slowlog asking fast no_auth no_multi allow_busy"
	useNames = "RO RW OW RM access update insert delete not_key"
)

// FlagNames lists the command's flags as COMMAND INFO does.
func (s *Spec) FlagNames() []string {
	names := bitNames(flagNames, uint32(s.Flags))
	if s.keysAreOptional() {
		names = append(names, "no_mandatory_keys")
	}
	if s.hasMovableKeys() {
		names = append(names, "movablekeys")
	}
	return names
}

// keysAreOptional is true of scripts, whose count of keys may be the last argument.
func (s *Spec) keysAreOptional() bool {
	return len(s.Keys) == 1 && s.Keys[0].Counted && s.Keys[0].Index == -s.Arity-1
}

// hasMovableKeys tells clients that a first, last and step do not cover the keys.
func (s *Spec) hasMovableKeys() bool {
	return s.FindKeys != nil && s.Keys == nil || slices.ContainsFunc(s.Keys, func(k plugins.KeySpec) bool { return !isRange(k) })
}

func isRange(k plugins.KeySpec) bool { return k.Index > 0 && k.Keyword == "" && !k.Counted }

// keyRange joins the adjacent ranges into the triple that older clients route by.
func (s *Spec) keyRange() (first, last, step int) {
	for _, k := range s.Keys {
		if !isRange(k) || first > 0 && k.Index != last+1 {
			continue
		}
		if first == 0 {
			first, step = k.Index, max(k.Step, 1)
		}
		if last = k.Last; last >= 0 {
			last += k.Index
		}
	}
	return first, last, step
}

func writeInfos(w *resp.Writer, specs []*Spec) {
	w.Array(len(specs))
	for _, s := range specs {
		if s == nil {
			w.Null()
		} else {
			s.writeInfo(w)
		}
	}
}

func (s *Spec) writeInfo(w *resp.Writer) {
	w.Array(10)
	w.BulkString(s.FullName)
	w.Int(int64(s.Arity))
	writeStatuses(w, "", s.FlagNames())
	first, last, step := s.keyRange()
	w.Int(int64(first))
	w.Int(int64(last))
	w.Int(int64(step))
	writeStatuses(w, "@", CategoryNames(s.Categories))
	w.Set(len(s.Tips))
	for _, tip := range s.Tips {
		w.BulkString(tip)
	}
	w.Set(len(s.Keys))
	for _, k := range s.Keys {
		s.writeKeySpec(w, k)
	}
	if s.Children == nil {
		w.Set(0)
	} else {
		writeInfos(w, s.Children)
	}
}

func writeStatuses(w *resp.Writer, prefix string, names []string) {
	w.Set(len(names))
	for _, name := range names {
		w.Status(prefix + name)
	}
}

func (s *Spec) writeKeySpec(w *resp.Writer, k plugins.KeySpec) {
	flags := bitNames(useNames, uint32(k.Use))
	if k.Index < 0 {
		flags = append(flags, "incomplete")
	}
	if s.KeyUseFor != nil || s.FindKeys != nil && !s.hasMovableKeys() {
		flags = append(flags, "variable_flags")
	}
	m := w.BeginMap()
	writeStatuses(m.Field("flags"), "", flags)
	writeSearchStart(m.Field("begin_search"), k)
	writeSearchEnd(m.Field("find_keys"), k)
	m.End()
}

func writeSearchStart(w *resp.Writer, k plugins.KeySpec) {
	switch {
	case k.Index == 0:
		beginSearch(w, "unknown").End()
	case k.Keyword != "":
		m := beginSearch(w, "keyword")
		m.Field("keyword").BulkString(strings.ToUpper(k.Keyword))
		m.Field("startfrom").Int(int64(k.Index))
		m.End()
	default:
		m := beginSearch(w, "index")
		m.Field("index").Int(int64(k.Index))
		m.End()
	}
}

func writeSearchEnd(w *resp.Writer, k plugins.KeySpec) {
	switch step := int64(max(k.Step, 1)); {
	case k.Index == 0:
		beginSearch(w, "unknown").End()
	case k.Counted:
		m := beginSearch(w, "keynum")
		m.Field("keynumidx").Int(0)
		m.Field("firstkey").Int(1)
		m.Field("keystep").Int(step)
		m.End()
	default:
		m := beginSearch(w, "range")
		m.Field("lastkey").Int(int64(k.Last))
		m.Field("keystep").Int(step)
		m.Field("limit").Int(int64(k.Limit))
		m.End()
	}
}

// beginSearch writes a search's type, and returns the map of its parameters.
func beginSearch(w *resp.Writer, kind string) *resp.Fields {
	w.Map(2)
	w.BulkString("type")
	w.BulkString(kind)
	w.BulkString("spec")
	return w.BeginMap()
}
