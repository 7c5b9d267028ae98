package acl

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/standard"
)

func newParser(t *testing.T) parser {
	table := &command.Table{}
	require.NoError(t, table.Add(&plugins.Manifest{Name: "acl", Commands: New(Options{}).commands()}))
	for _, plugin := range standard.Plugins() {
		require.NoError(t, table.Add(new(plugin.Manifest())))
	}
	return parser{commands: table, databases: 2}
}

func resolve(t *testing.T, p parser, line string) (*command.Spec, [][]byte) {
	args := bytes.Fields([]byte(line))
	spec, err := p.commands.Resolve(args)
	require.NoError(t, err, line)
	return spec, args
}

func TestRulesDecide(t *testing.T) {
	p := newParser(t)
	for _, c := range []struct {
		rules, line string
		want        reason
	}{
		{"", "get a", badCommand},
		{"", "auth a", allowed},
		{"+get", "get a", badKey},
		{"+GET ~a*", "get ab", allowed},
		{"+get ~A*", "get ab", badKey},
		{"~* +@all -@write", "set a b", badCommand},
		{"~* +@all -@write +set", "set a b", allowed},
		{"~* +set -@string", "set a b", badCommand},
		{"+acl -acl|list", "acl list", badCommand},
		{"+acl -acl|list", "acl users", allowed},
		{"-acl|list +acl", "acl list", allowed},
		{"+@all -@admin", "acl whoami", allowed},
		{"+@all -@admin", "acl setuser a", badCommand},
		{"~* +get|a", "get A", allowed},
		{"~* +get|a", "get b", badCommand},
		{"~* +get|a -@read", "get a", badCommand},
		{"+@all %R~a", "get a", allowed},
		{"+@all %R~a", "set a b", badKey},
		{"+@all %W~a", "set a b", allowed},
		{"+@all %W~a", "set a b get", badKey},
		{"+@all %W~a", "lpop a", badKey},
		{"+@all %W~a %R~a", "lpop a", allowed},
		{"+@all %W~a", "strlen a", allowed},
		{"+@all %R~a %W~b", "copy a b", allowed},
		{"+@all %R~a %W~b", "copy b a", badKey},
		{"+@all ~a", "eval x 2 a b", badKey},
		{"(+get ~a) (+set ~b)", "set b 1", allowed},
		{"(+get ~a) (+set ~b)", "get b", badKey},
		{"(+mget ~a) (+mget ~b)", "mget a b", badKey},
		{"(+get ~a) clearselectors", "get a", badCommand},
		{"~* alldbs +@all -vadd -@array +cluster|migration", "get a", allowed},
		{"~* +hexpire +@array", "get a", badCommand},
		{"~* &* db=1,00 +@all", "get a", allowed},
		{"~* &* db=0 +@all", "flushall", badDatabase},
		{"~* &* db=1,0 +@all", "flushall", allowed},
		{"~* &* db=0 +@all", "flushdb", allowed},
		{"~* &* db=0 +@all", "move a 1", badDatabase},
		{"~* &* db=0 +@all", "copy a b db 1", badDatabase},
		{"~* &* db=0,1 +@all", "copy a b db 1", allowed},
		{"~* &* db=1,10 +@all", "get a", badDatabase},
		{"~* &* resetdbs +@all", "dbsize", badDatabase},
		{"~* &* resetdbs +@all", "eval x 0", badDatabase},
		{"~* &* resetdbs +@all", "acl whoami", allowed},
		{"~* resetdbs +@all (db=0 ~a +get)", "get a", allowed},
		{"~* resetdbs +@all alldbs", "get a", allowed},
		{"~* +@all reset", "get a", badCommand},
	} {
		u, err := p.define("u", splitRules(c.rules))
		require.NoError(t, err, c.rules)
		spec, args := resolve(t, p, c.line)
		assert.Equal(t, c.want, u.check(spec, args, 0).reason, "%s: %s", c.rules, c.line)
	}
}

func TestBadRules(t *testing.T) {
	p := newParser(t)
	for rules, want := range map[string]error{
		"bogus": errSyntax, "%": errSyntax, "%~a": errSyntax, "%R": errSyntax, "%RR~a": errSyntax, "+get|": errSyntax,
		"(on)": errSyntax, "(~a))": errSyntax, "( +get": errUnclosed, "(": errUnclosed,
		"+": errUnknownName, "+nope": errUnknownName, "-@nope": errUnknownName, "-get|a": errUnknownName, "+acl|nope": errUnknownName,
		"-hexpir": errUnknownName, "db=": errBadDatabase, "db=0,a": errBadDatabase,
		"+acl|log|reset": errNestedFirstArg, "<absent": errNoSuchPassword,
		"#abc": errBadHash, "#" + strings.ToUpper(hashOf("a").String()): errBadHash, "!" + hashOf("a").String() + "00": errBadHash,
	} {
		_, err := p.define("u", splitRules(rules))
		var bad *ruleError
		require.ErrorAs(t, err, &bad, rules)
		assert.Equal(t, want, bad.cause, rules)
	}
}

func TestAnyUserReadsBackAndLeavesItsPredecessorAlone(t *testing.T) {
	p := newParser(t)
	pool := splitRules(`on off nopass resetpass >a >b <a reset ~* ~a ~ %R~a %W~a %R~* %W~* ~b) resetkeys &* &c &d* resetchannels
		+@all -@all +@read -@string +get -get +get|x +GET|É +acl -acl +acl|log -acl|log (+set) (~a) () clearselectors skip-sanitize-payload
		alldbs resetdbs db=0,1 (db=2) -hexpire +@array`)
	random, u := rand.New(rand.NewPCG(1, 2)), p.newUser("u")
	for range 1000 {
		before := u.String()
		next, err := p.edit(u, []string{pool[random.IntN(len(pool))], pool[random.IntN(len(pool))]})
		require.Equal(t, before, u.String())
		if err != nil {
			continue
		}
		u = next
		reader := parser{commands: p.commands, allChannels: random.IntN(2) == 0}
		again, err := reader.define("u", splitRules(u.String())[1:])
		require.NoError(t, err, u.String())
		require.Equal(t, u.String(), again.String())
		require.Equal(t, u.selectors[0].commands, again.selectors[0].commands)
	}
}

func TestAllowedCommandsDoNotAllocate(t *testing.T) {
	p := newParser(t)
	spec, args := resolve(t, p, "get app:1")
	for _, rules := range []string{"~* &* +@all", "~app:* +@read"} {
		u, err := p.define("u", splitRules(rules))
		require.NoError(t, err)
		m := member{account: new(account)}
		m.account.Store(u)
		assert.Zero(t, testing.AllocsPerRun(10, func() { err = m.Check(spec, args, 0, command.AtTop, spec) }), rules)
		assert.NoError(t, err)
	}
}

func TestAuthorize(t *testing.T) {
	a := New(Options{Commands: newParser(t).commands, Databases: func() int { return 1 }})
	u, err := a.parser().define("ops", splitRules("on >pw +acl|users"))
	require.NoError(t, err)
	a.store(u)
	assert.NoError(t, a.Authorize("web", "ops", "pw"))
	assert.NoError(t, a.Authorize("web", "ops", "pw", "ACL", "USERS"))
	assert.ErrorContains(t, a.Authorize("web", "ops", "pw", "acl", "list"), "NOPERM")
	assert.ErrorIs(t, a.Authorize("web", "ops", "pw", "nope"), plugins.ErrUnknownCommand)
	assert.ErrorIs(t, a.Authorize("web", "ops", "wrong", "acl", "users"), ErrWrongPassword)
	assert.ErrorIs(t, a.Authorize("web", strings.Repeat("n", 5000), "pw"), ErrWrongPassword)
	logged := a.denials.latest(10)
	require.Len(t, logged, 3)
	assert.Len(t, logged[0].user, maxLoggedName)
}
