package acl_test

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACLFile(t *testing.T) {
	t.Parallel()
	h := newHome(t, "aclfile users.acl\nrequirepass secret\n")
	h.write("users.acl", "\uFEFF# The team\r\n\r\n  USER ann\ton  >pw +ping ( +get ~a )  \r\nuser bob on >pw +ping")
	n := h.start()
	admin, ann, bob := dial(t, n.Addr()), dial(t, n.Addr()), dial(t, n.Addr())
	admin.gets("ping", "NOAUTH")
	admin.ok("auth secret", "acl dryrun ann get a")
	ann.ok("auth ann pw")
	bob.ok("auth bob pw")

	before := admin.do("acl list")
	for text, cause := range map[string]string{
		"user ann on\nuser bob hunter2": "users.acl:2: word 1 after the name is no ACL rule",
		"user ann +nope":                "users.acl:1: Error in applying operation '+nope'",
		"user ann\nuser ann":            "users.acl:2: Duplicate user 'ann'",
		"ann on >hunter2":               "should start with user",
		"user\u00a0ann on":              "no-break space",
		"user ann on (+get":             "Unmatched parenthesis",
		"user ann on # our Ann":         "a comment must have a line of its own",
		"u\x00s\x00e\x00r\x00":          "save it as UTF-8",
	} {
		h.write("users.acl", text)
		refusal := admin.do("acl load")
		assert.Contains(t, refusal, cause)
		assert.NotContains(t, refusal, "hunter2")
		assert.Equal(t, before, admin.do("acl list"))
	}

	h.write("users.acl", "user ann on >pw +echo\n")
	admin.ok("acl load")
	ann.gets("echo still", "still")
	ann.gets("ping", "NOPERM")
	bob.isClosed()

	admin.ok("acl setuser cat on >hunter2 ~c* (+get)", "acl save", "config rewrite")
	assert.NotContains(t, h.read("users.acl"), "hunter2")
	saved := admin.do("acl list")
	n.Close()
	admin = dial(t, h.start().Addr())
	admin.ok("auth secret")
	assert.Equal(t, saved, admin.do("acl list"))
}

func TestUsersInTheConfiguration(t *testing.T) {
	t.Parallel()
	h := newHome(t, "include $DIR/more.conf\nuser ann on \">two words\" +ping\nuser bob\nacl-pubsub-default allchannels\n")
	h.write("more.conf", "user cat on nopass\n")
	n := h.start()
	dial(t, n.Addr()).ok(`auth ann "two words"`)
	admin := dial(t, n.Addr())
	assert.Contains(t, admin.do("acl getuser bob"), "channels &*")
	admin.gets("acl deluser bob", "1")
	admin.ok(`acl setuser dan "~it's" '(~"a" +get)'`, "acl setuser cat off", "config set requirepass secret", "config rewrite")
	assert.NotContains(t, h.read("troupe.conf"), "user default")
	saved := admin.do("acl list")
	n.Close()
	admin = dial(t, h.start().Addr())
	admin.ok("auth secret")
	assert.Equal(t, saved, admin.do("acl list"))
}

func TestBadUsersStopTheStart(t *testing.T) {
	t.Parallel()
	for config, cause := range map[string]string{
		"\nuser ann on hunter2":       "troupe.conf:2: user: word 2 after the name is no ACL rule",
		"user ann\nuser ann":          "Duplicate user 'ann'",
		"user ann\naclfile users.acl": "both aclfile and user lines",
		"aclfile users.acl":           "users.acl: no such file",
	} {
		_, err := newHome(t, config).tryStart()
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAdoptedUsersOutliveARestart(t *testing.T) {
	t.Parallel()
	for file, config := range map[string]string{"users.acl": "aclfile users.acl", "troupe.conf": "# no users"} {
		h := newHome(t, config)
		h.write("users.acl", "")
		n := h.start()
		adopt := func(users string) string {
			client := redis.NewClient(&redis.Options{Addr: n.Addr()})
			defer client.Close()
			return fmt.Sprint(client.Do(t.Context(), "cluster", "importkeys", "needs", users).Err())
		}
		h.write(file, h.read(file)+"\n# Not loaded yet.\nuser bob on nopass +ping")
		assert.Contains(t, adopt("bob on nopass ~* +get"), "'bob' is missing, and was not created")
		assert.Contains(t, adopt("ann on\nann off"), "Duplicate user")
		assert.Contains(t, adopt("ann bogus"), "are not valid")
		assert.Equal(t, "<nil>", adopt("ann on >pw ~\"a\" +get (+echo)"))
		assert.Contains(t, h.read(file), "# Not loaded yet.")
		before := dial(t, n.Addr()).do("acl getuser ann")
		n.Close()
		admin := dial(t, h.start().Addr())
		assert.Equal(t, before, admin.do("acl getuser ann"))
		admin.ok("acl dryrun bob ping", "auth ann pw")
	}
}

func TestAFailedConfigSetLeavesTheDefaultUsersPassword(t *testing.T) {
	t.Parallel()
	n := newHome(t, "user default on >pw ~* +@all").start()
	admin := dial(t, n.Addr())
	admin.ok("auth pw")
	admin.gets("config set requirepass other cluster-secret first", "ERR CONFIG SET failed")
	dial(t, n.Addr()).gets("ping", "NOAUTH")
}

func TestAUserNamedLikeACommentReadsBack(t *testing.T) {
	t.Parallel()
	h := newHome(t, "aclfile users.acl")
	h.write("users.acl", "")
	admin := dial(t, h.start().Addr())
	admin.ok("acl setuser # on nopass +ping", "acl save", "acl load", "acl dryrun # ping")
}

func TestAPasswordInABadSelectorIsNotRepeated(t *testing.T) {
	t.Parallel()
	_, err := newHome(t, "user ann on (+gett ~a >hunter2 (+set ~b)").tryStart()
	require.ErrorContains(t, err, "+gett")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestARewriteKeepsOverridingIncludedUsers(t *testing.T) {
	t.Parallel()
	h := newHome(t, "include $DIR/more.conf")
	h.write("more.conf", "user cat on nopass +ping\nuser default on nopass ~* &* +@all -keys\n")
	n := h.start()
	admin := dial(t, n.Addr())
	admin.ok("acl setuser default +@all")
	for range 2 {
		admin.gets("acl deluser cat", "1")
		admin.ok("config rewrite")
		n.Close()
		n = h.start()
		admin = dial(t, n.Addr())
		admin.gets("auth cat any", "WRONGPASS")
		admin.ok("acl dryrun default keys *")
	}
}

func TestAFlagsUserOutlivesARewrite(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	h.flags = []string{"--user", "ann on nopass +ping"}
	n := h.start()
	dial(t, n.Addr()).ok("config rewrite")
	n.Close()
	dial(t, h.start().Addr()).ok("acl dryrun ann ping")
}
