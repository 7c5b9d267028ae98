package command

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Group is the family under which help lists the command. Clients know these names.
func (s *Spec) Group() string {
	if s.Parent != nil {
		return s.Parent.Group()
	}
	categories := s.Categories
	if s.Children != nil {
		// What all subcommands but HELP have in common.
		categories = ^plugins.Categories(0)
		for _, sub := range s.Children[1:] {
			categories &= sub.Categories
		}
	}
	for _, group := range []struct {
		category plugins.Categories
		name     string
	}{
		{plugins.CategoryKeyspace, "generic"}, {plugins.CategoryGeo, "geo"},
		{plugins.CategoryString, "string"}, {plugins.CategoryHash, "hash"}, {plugins.CategoryList, "list"},
		{plugins.CategorySet, "set"}, {plugins.CategorySortedSet, "sorted-set"}, {plugins.CategoryStream, "stream"},
		{plugins.CategoryBitmap, "bitmap"}, {plugins.CategoryHyperLogLog, "hyperloglog"},
		{plugins.CategoryPubSub, "pubsub"}, {plugins.CategoryScripting, "scripting"},
		{plugins.CategoryTransaction, "transactions"}, {plugins.CategoryConnection, "connection"},
	} {
		if categories&group.category != 0 {
			return group.name
		}
	}
	switch {
	case s.Name == "cluster":
		return "cluster"
	case s.Keys != nil:
		return "generic"
	}
	return "server"
}

func writeDocs(w *resp.Writer, specs []*Spec) {
	w.Map(len(specs))
	for _, s := range specs {
		w.BulkString(s.FullName)
		m := w.BeginMap()
		m.Field("summary").BulkString(s.Summary)
		m.Field("group").BulkString(s.Group())
		// Registration has checked the syntax.
		if args, _ := s.arguments(); len(args) > 0 {
			writeArguments(m.Field("arguments"), args)
		}
		if s.Children != nil {
			writeDocs(m.Field("subcommands"), s.Children)
		}
		m.End()
	}
}

func writeArguments(w *resp.Writer, args []argument) {
	w.Array(len(args))
	for _, arg := range args {
		m := w.BeginMap()
		m.Field("name").BulkString(arg.name)
		m.Field("type").BulkString(arg.kind)
		if arg.children == nil {
			m.Field("display_text").BulkString(arg.name)
		}
		if arg.kind == typeKey {
			m.Field("key_spec_index").Int(int64(arg.keySpec))
		}
		if arg.token != "" {
			m.Field("token").BulkString(arg.token)
		}
		if flags := arg.flags(); flags != nil {
			writeStatuses(m.Field("flags"), "", flags)
		}
		if arg.children != nil {
			writeArguments(m.Field("arguments"), arg.children)
		}
		m.End()
	}
}

func (a argument) flags() (names []string) {
	if a.optional {
		names = append(names, "optional")
	}
	if a.multiple {
		names = append(names, "multiple")
	}
	if a.multipleToken {
		names = append(names, "multiple_token")
	}
	return names
}
