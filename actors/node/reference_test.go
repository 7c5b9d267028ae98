package node

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins/standard"
)

var updateCommands = flag.Bool("update", false, "rewrite the generated pages under docs")

const commandsIntro = `# Commands

Every command of a node with the standard plugins. [Compatibility](compatibility.md) lists where they differ from Redis.

Keywords are in upper case, ` + "`[ ]` is optional, `< >` groups a choice and `...` repeats. Each command with subcommands also has `HELP`." + `
The categories are those of ACL rules.

This page is generated from the commands' declarations by ` + "`go test ./actors/node -run CommandReference -update`.\n"

// redisCommands are the commands of Redis 7.2. Each line after the first group lists a command's subcommands.
const redisCommands = `
	acl append asking auth bgrewriteaof bgsave bitcount bitfield bitfield_ro bitop bitpos blmove blmpop blpop brpop
	brpoplpush bzmpop bzpopmax bzpopmin client cluster command config copy dbsize debug decr decrby del discard dump echo
	eval eval_ro evalsha evalsha_ro exec exists expire expireat expiretime failover fcall fcall_ro flushall flushdb function
	geoadd geodist geohash geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore get
	getbit getdel getex getrange getset hdel hello hexists hget hgetall hincrby hincrbyfloat hkeys hlen hmget hmset
	hrandfield hscan hset hsetnx hstrlen hvals incr incrby incrbyfloat info keys lastsave latency lcs lindex linsert llen
	lmove lmpop lolwut lpop lpos lpush lpushx lrange lrem lset ltrim memory mget migrate module monitor move mset msetnx
	multi object persist pexpire pexpireat pexpiretime pfadd pfcount pfdebug pfmerge pfselftest ping psetex psubscribe psync
	pttl publish pubsub punsubscribe quit randomkey readonly readwrite rename renamenx replconf replicaof reset restore
	restore-asking role rpop rpoplpush rpush rpushx sadd save scan scard script sdiff sdiffstore select set setbit setex
	setnx setrange shutdown sinter sintercard sinterstore sismember slaveof slowlog smembers smismember smove sort sort_ro
	spop spublish srandmember srem sscan ssubscribe strlen subscribe substr sunion sunionstore sunsubscribe swapdb sync time
	touch ttl type unlink unsubscribe unwatch wait waitaof watch xack xadd xautoclaim xclaim xdel xgroup xinfo xlen xpending
	xrange xread xreadgroup xrevrange xsetid xtrim zadd zcard zcount zdiff zdiffstore zincrby zinter zintercard zinterstore
	zlexcount zmpop zmscore zpopmax zpopmin zrandmember zrange zrangebylex zrangebyscore zrangestore zrank zrem
	zremrangebylex zremrangebyrank zremrangebyscore zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zscore zunion
	zunionstore

	acl: cat deluser dryrun genpass getuser list load log save setuser users whoami
	client: caching getname getredir id info kill list no-evict no-touch pause reply setinfo setname tracking trackinginfo
	client: unblock unpause
	cluster: addslots addslotsrange bumpepoch count-failure-reports countkeysinslot delslots delslotsrange failover
	cluster: flushslots forget getkeysinslot info keyslot links meet myid myshardid nodes replicas replicate reset
	cluster: saveconfig set-config-epoch setslot shards slaves slots
	command: count docs getkeys getkeysandflags info list
	config: get resetstat rewrite set
	function: delete dump flush kill list load restore stats
	latency: doctor graph histogram history latest reset
	memory: doctor malloc-stats purge stats usage
	module: list load loadex unload
	object: encoding freq idletime refcount
	pubsub: channels numpat numsub shardchannels shardnumsub
	script: debug exists flush kill load
	slowlog: get len reset
	xgroup: create createconsumer delconsumer destroy setid
	xinfo: consumers groups stream`

func standardCommands(t *testing.T) *command.Table {
	t.Helper()
	n, err := assemble(Options{Plugins: standard.Plugins(), Log: io.Discard})
	t.Cleanup(n.Close)
	require.NoError(t, err)
	return n.data.Commands
}

func TestEveryCommandOfRedisIsThere(t *testing.T) {
	table := standardCommands(t)
	top, nested, _ := strings.Cut(redisCommands, "\n\n")
	names := strings.Fields(top)
	require.Len(t, names, 241)
	for line := range strings.Lines(nested) {
		parent, subcommands, _ := strings.Cut(strings.TrimSpace(line), ":")
		for sub := range strings.FieldsSeq(subcommands + " help") {
			names = append(names, parent+"|"+sub)
		}
	}
	for _, name := range names {
		assert.NotNil(t, table.FindFull(name), name)
	}
}

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/commands.md"
	groups := map[string]string{}
	for _, top := range standardCommands(t).TopLevel() {
		children := slices.SortedFunc(slices.Values(top.Children), func(a, b *command.Spec) int { return strings.Compare(a.Name, b.Name) })
		for _, spec := range append([]*command.Spec{top}, children...) {
			assert.NotEmpty(t, spec.Summary, spec.FullName)
			if spec.Run != nil && spec.Name != "help" {
				groups[groupTitle(spec.Group())] += referenceRow(spec)
			}
		}
	}
	page := commandsIntro
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		page += fmt.Sprintf("\n## %s\n\n| Command | What it does | Categories |\n|---|---|---|\n%s", group, groups[group])
	}
	if *updateCommands {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
	}
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, page, string(saved), "run this test with -update")
}

func groupTitle(group string) string {
	titles := map[string]string{"generic": "Keys", "hyperloglog": "HyperLogLog", "pubsub": "Pub/sub", "sorted-set": "Sorted set"}
	if title, special := titles[group]; special {
		return title
	}
	return strings.ToUpper(group[:1]) + group[1:]
}

func referenceRow(spec *command.Spec) string {
	usage := strings.TrimSpace(strings.ToUpper(strings.ReplaceAll(spec.FullName, "|", " ")) + " " + spec.Syntax)
	inCell := strings.NewReplacer("|", `\|`)
	return fmt.Sprintf("| `%s` | %s | %s |\n",
		inCell.Replace(usage), inCell.Replace(spec.Summary), strings.Join(command.CategoryNames(spec.Categories), " "))
}
