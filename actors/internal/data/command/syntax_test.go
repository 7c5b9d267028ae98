package command

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
)

// outline shows a tree with ? for optional, + for multiple, ++ if the token repeats too, and #n for a key of spec n.
func outline(args []argument, separator string) string {
	var parts []string
	for _, arg := range args {
		text := map[string]string{
			typeString: arg.name, typeKey: fmt.Sprintf("%s#%d", arg.name, arg.keySpec),
			typeBlock: "(" + outline(arg.children, " ") + ")", typeOneOf: "(" + outline(arg.children, "/") + ")",
		}[arg.kind]
		text = strings.Trim(arg.token+":"+text, ":")
		for _, flag := range arg.flags() {
			text += map[string]string{"optional": "?", "multiple": "+", "multiple_token": "+"}[flag]
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, separator)
}

func TestSyntaxBecomesATreeOfArguments(t *testing.T) {
	first := plugins.FirstKey(plugins.RO)
	for _, c := range []struct {
		syntax string
		keys   []plugins.KeySpec
		want   string
	}{
		{"", nil, ""},
		{"ON | OFF", nil, "(ON/OFF)"},
		{"key value [NX | XX] [EX seconds | KEEPTTL]", first, "key#0 value (NX/XX)? (EX:seconds/KEEPTTL)?"},
		{"key value [key value ...]", []plugins.KeySpec{{Index: 1, Last: -1, Step: 2}}, "(key#0 value)+"},
		{"[channel [channel ...]]", nil, "channel?+"},
		{"key [member ...]", first, "key#0 member?+"},
		{"key [LIMIT offset count] [GET pattern [GET pattern ...]] [STORE to]",
			[]plugins.KeySpec{{Index: 1}, {Index: 2, Keyword: "STORE"}}, "key#0 (LIMIT:offset count)? GET:pattern?++ STORE:to#1?"},
		{"to numkeys from [from ...] [AGGREGATE <SUM | MIN>]",
			[]plugins.KeySpec{{Index: 1}, {Index: 2, Counted: true}}, "to#0 numkeys from#1+ AGGREGATE:(SUM/MIN)?"},
		{"STREAMS key [key ...] id [id ...]", []plugins.KeySpec{{Index: 1, Keyword: "STREAMS", Last: -1, Limit: 2}}, "STREAMS:key#0+ id+"},
		{"shardchannel message", plugins.FirstKey(plugins.NotKey), "shardchannel message"},
	} {
		args, err := (&Spec{Command: plugins.Command{Syntax: c.syntax, Keys: c.keys}}).arguments()
		require.NoError(t, err)
		assert.Equal(t, c.want, outline(args, " "), c.syntax)
	}
}

func TestUnbalancedSyntaxIsRefused(t *testing.T) {
	for _, syntax := range []string{"key [count", "key count]", "<A | B]"} {
		err := new(Table).Add(&plugins.Manifest{Name: "p", Commands: []plugins.Command{{Name: "c", Arity: 1, Syntax: syntax, Run: func(plugins.Call) error { return nil }}}})
		assert.EqualError(t, err, "plugin p: the brackets in the syntax of c do not match", syntax)
	}
}
