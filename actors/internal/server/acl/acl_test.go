package acl_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// bench is a node with its default user's connection.
type bench struct {
	*client
	addr string
}

// login makes a user anew, and connects as that user.
func (b bench) login(name, rules string) *client {
	b.ok("acl setuser " + name + " reset on >pw " + rules)
	c := dial(b.t, b.addr)
	c.ok("auth " + name + " pw")
	return c
}

func TestOneNode(t *testing.T) {
	t.Parallel()
	addr := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Addrs()[0]
	for name, test := range map[string]func(*testing.T, bench){
		"logins": testLogins, "changes": testChanges, "transactions and scripts": testTransactionsAndScripts,
		"blocked client": testBlockedClient, "channels": testChannels, "log": testLog, "inspection": testInspection,
		"secrets": testSecrets,
	} {
		t.Run(name, func(t *testing.T) {
			b := bench{dial(t, addr), addr}
			b.ok("acl log reset", "config resetstat")
			test(t, b)
		})
	}
}

func testLogins(t *testing.T, b bench) {
	b.gets("auth secret", "ERR AUTH <password> called without any password")
	b.ok("config set requirepass secret")
	c := dial(t, b.addr)
	c.gets("get a", "NOAUTH")
	c.gets("hello 2", "NOAUTH HELLO")
	c.gets("auth wrong", "WRONGPASS")
	c.gets("auth nobody secret", "WRONGPASS")
	c.gets("hello 2 auth default secret", "[server redis")
	c.gets("auth wrong", "WRONGPASS")
	c.gets("acl whoami", "default")
	c.gets("reset", "RESET")
	c.gets("ping", "NOAUTH")
	b.ok(`config set requirepass ""`)
	c.gets("ping", "PONG")

	b.ok("acl setuser default off")
	dial(t, b.addr).gets("ping", "NOAUTH")
	dial(t, b.addr).gets("auth default any", "WRONGPASS")
	b.ok("acl setuser default on")
}

func testChanges(t *testing.T, b bench) {
	c := b.login("ann", "+get +acl|deluser ~a*")
	c.gets("get a", "-1")
	c.gets("get b", "NOPERM No permissions to access a key")
	c.gets("set a 1", "NOPERM User ann has no permissions to run the 'set' command")
	b.gets("acl setuser ann +set +nope", "ERR Error in ACL SETUSER modifier '+nope': Unknown command")
	c.gets("set a 1", "NOPERM")
	b.ok("acl setuser ann +set off")
	c.ok("set a2 1")
	dial(t, b.addr).gets("auth ann pw", "WRONGPASS")
	assert.Contains(t, b.do("client list"), "user=ann")

	other := b.login("bob", "")
	c.gets("acl deluser ann default", "ERR The 'default' user cannot be removed")
	c.gets("acl deluser ann bob nobody", "2")
	c.isClosed()
	other.isClosed()
}

func testTransactionsAndScripts(t *testing.T, b bench) {
	c := b.login("cat", "+@all -del ~{t}a")
	c.ok("multi")
	c.gets("del {t}a", "NOPERM")
	c.gets("exec", "EXECABORT")
	assert.Contains(t, b.do("acl log 1"), "context multi object del")
	c.ok("multi")
	c.gets("incr {t}a", "QUEUED")
	b.ok("acl setuser cat -incr")
	c.gets("exec", "[NOPERM ACLs rules changed")

	c.gets(`eval "return redis.call('set', '{t}b', 1)" 1 {t}a`, "ERR ACL failure in script: No permissions to access a key")
	assert.Regexp(t, `context lua object \{t\}b .* cmd=eval`, b.do("acl log 1"))
	c.gets(`eval "return redis.acl_check_cmd('del', KEYS[1]) and 'yes' or 'no'" 1 {t}a`, "no")
	b.gets("exists {t}a {t}b", "0")
}

func testBlockedClient(_ *testing.T, b bench) {
	c := b.login("dan", "+blpop ~queue")
	c.send("blpop queue 0")
	b.awaits("info clients", "blocked_clients:1")
	b.ok("acl setuser dan resetkeys")
	b.gets("rpush queue job", "1")
	assert.Contains(b.t, c.read(), "NOPERM")
	b.gets("lpop queue", "job")
}

func testChannels(t *testing.T, b bench) {
	const rules = "+@pubsub &news.* &sport (&weather)"
	c := b.login("eve", rules)
	c.gets("publish news.1 other", "0")
	c.gets("spublish news.1 other", "0")
	for _, line := range []string{"publish other sport", "spublish other x", "subscribe sport other", "ssubscribe other", "psubscribe news.1*"} {
		c.gets(line, "NOPERM No permissions to access a channel")
	}
	byPattern, byShard := b.login("eve", rules), b.login("eve", rules)
	c.gets("subscribe sport", "[subscribe sport 1]")
	byPattern.gets("psubscribe news.*", "[psubscribe")
	byShard.gets("ssubscribe news.2", "[ssubscribe")
	b.ok("acl setuser eve resetchannels &sp*")
	byPattern.isClosed()
	byShard.isClosed()
	b.gets("publish sport goal", "1")
	assert.Equal(t, "[message sport goal]", c.read())
}

func testLog(t *testing.T, b bench) {
	c := b.login("fay", "+get +publish")
	for _, line := range []string{"get a", "set a 1", "get a", "publish c m", "auth fay wrong"} {
		c.do(line)
	}
	assert.Regexp(t, `^\[\[count 1 reason auth context toplevel object AUTH username fay .*`+
		`count 1 reason channel .* object c .*count 2 reason key .* object a .* cmd=get .*count 1 reason command .* object set `, b.do("acl log"))
	assert.Contains(t, b.do("info stats"),
		"acl_access_denied_auth:1\r\nacl_access_denied_cmd:1\r\nacl_access_denied_db:0\r\nacl_access_denied_key:2\r\nacl_access_denied_channel:1\r\n")
	b.ok("config set acllog-max-len 1")
	c.do("get z")
	assert.Equal(t, b.do("acl log 1")[:40], b.do("acl log")[:40])
	assert.NotContains(t, b.do("acl log"), "reason auth")
	b.ok("config set acllog-max-len 128")
	b.gets("acl log -1", "[]")
}

func testInspection(t *testing.T, b bench) {
	b.ok("acl setuser gus on nopass %R~a &c +@read -get ( +set ~b )")
	b.gets("acl getuser gus", "[flags [on nopass sanitize-payload] passwords [] commands -@all +@read -get keys %R~a channels &c "+
		"selectors [[commands -@all +set keys ~b channels ]]]")
	assert.Contains(t, b.do("acl list"), "user gus on nopass sanitize-payload %R~a resetchannels &c -@all +@read -get (~b resetchannels -@all +set)")
	assert.Contains(t, b.do("acl users"), "gus")
	b.gets("acl getuser nobody", "-1")
	b.ok("acl dryrun gus set b 1")
	b.gets("acl dryrun gus set a 1", "User gus has no permissions to access the 'a' key")
	b.gets("acl dryrun gus set a", "ERR wrong number of arguments for 'set'")
	b.ok("acl setuser gus +debug|segfault")
	b.gets("acl dryrun gus debug sleep 0", "User gus has no permissions to run")
	b.gets("acl log", "[]")
	b.gets("acl cat", "[keyspace read write")
	assert.Contains(t, b.do("acl cat admin"), "acl|setuser")
	assert.Regexp(t, "^[0-9a-f]{64}$", b.do("acl genpass"))
	assert.Len(t, b.do("acl genpass 5"), 2)
	b.gets("acl genpass 4097", "ERR ACL GENPASS")
	b.gets("acl load", "ERR This instance is not configured to use an ACL file")
}

func testSecrets(t *testing.T, b bench) {
	monitor := dial(t, b.addr)
	monitor.ok("monitor")
	b.ok("config set slowlog-log-slower-than 0", "acl setuser hal on >hunter2")
	seen := b.do("acl setuser hal <hunter22") + b.do(`acl setuser hal "(>hunter2)"`) + b.do("acl setuser hal #hunter2")
	c := dial(t, b.addr)
	c.do("auth hal hunter22")
	c.do("hello 2 auth hal hunter2")
	b.ok("config set requirepass hunter2", "auth hunter2", `config set requirepass ""`)
	b.do("echo end")
	for !strings.HasSuffix(seen, `"end"`) {
		seen += monitor.read()
	}
	seen += b.do("slowlog get 100") + b.do("acl log") + b.do("acl list")
	b.ok("config set slowlog-log-slower-than 10000")
	require.Contains(t, seen, `"auth"`)
	assert.NotContains(t, seen, "hunter")
}

func TestReplicaLogsInWithMasterauth(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{
		Replicas: 1, Transport: "tcp", Config: map[string]string{"requirepass": "secret", "masterauth": "secret"},
	})
	master, replica := dial(t, cluster.Addrs()[0]), dial(t, cluster.Addrs()[1])
	master.ok("auth secret", "acl setuser copier on >other +psync +replconf +ping")
	// What a master sends is applied whatever the replica's users may do.
	replica.ok("auth secret", "readonly", "acl setuser default -set", "config set masteruser copier masterauth wrong")
	master.do("client kill type replica")
	master.awaits("acl log", "reason auth context toplevel object AUTH username copier")
	master.ok("set a 1")
	replica.ok("config set masterauth other")
	replica.awaits("exists a", "1")
	assert.Contains(t, master.do("client list type replica"), "user=copier")
	for _, n := range cluster.Nodes() {
		assert.NotRegexp(t, `\b(secret|wrong)\b`, n.Log())
	}
}

func TestProtectedModeFollowsTheDefaultUser(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	addr := h.start().Addr()
	local := dial(t, addr)
	local.gets("ping", "PONG")
	h.listener.remote.Store(true)
	assert.Contains(t, dial(t, addr).read(), "DENIED")
	local.ok("acl setuser default >secret")
	dial(t, addr).ok("auth secret")
	local.ok("acl setuser default nopass")
	assert.Contains(t, dial(t, addr).read(), "DENIED")
	local.ok("config set protected-mode no")
	dial(t, addr).gets("ping", "PONG")
}
