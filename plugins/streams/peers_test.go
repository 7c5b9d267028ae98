package streams_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/plugins/streams"
)

func startPeer(t *testing.T, program string) plugintest.Node {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("needs a real server: %v", err)
	}
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr := probe.Addr().(*net.TCPAddr)
	probe.Close()
	server := exec.CommandContext(t.Context(), path, "--bind", "127.0.0.1", "--port", strconv.Itoa(addr.Port), "--save", "", "--dir", t.TempDir())
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // It fails, because the context has killed the server.
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr.String())
		return err == nil && conn.Close() == nil
	}, time.Minute, 5*time.Millisecond)
	return plugintest.Node{Addr: addr.String()}
}

// portrait is XINFO STREAM FULL without the fields that differ between versions.
func portrait(c *plugintest.Conn) string {
	varying := regexp.MustCompile(`"(radix-tree-nodes|active-time|lag|idmp-\w+|[pi]ids-\w+|nacked-count)" \S+ `)
	return varying.ReplaceAllString(c.Must("XINFO", "STREAM", "s", "FULL", "COUNT", "0").String(), "")
}

func TestPayloadsCrossToAndFromRealServers(t *testing.T) {
	node := plugintest.Start(t)
	setup := busyStream + strings.Repeat("XADD s * n "+strings.Repeat("v", 90)+"\n", 100) + strings.Repeat("XADD s * n 1\n", 250)
	for name, program := range map[string]string{
		"Redis":   "redis-server",
		"Redis 8": cmp.Or(os.Getenv("TROUPE_REDIS8_SERVER"), "redis8-server"),
		"Valkey":  cmp.Or(os.Getenv("TROUPE_VALKEY_SERVER"), "valkey-server"),
	} {
		t.Run(name, func(t *testing.T) {
			ours, theirs := node.Dial(t, 2), startPeer(t, program).Dial(t, 2)
			for _, way := range []struct{ from, to *plugintest.Conn }{{theirs, ours}, {ours, theirs}} {
				way.from.Play("DEL s\n" + setup)
				payload := way.from.Must("DUMP", "s").Text
				if way.to == theirs && name == "Redis" {
					payload = streams.AsVersion10(t, payload)
				}
				way.to.Must("RESTORE", "s", "0", payload, "REPLACE")
				require.Equal(t, portrait(way.from), portrait(way.to))

				const trim = "XTRIM s MAXLEN ~ 120"
				way.to.Play(trim + " => " + way.from.Must(strings.Fields(trim)...).Text)
			}
		})
	}
}

func TestLagIsAsInRedis8(t *testing.T) {
	theirs := startPeer(t, cmp.Or(os.Getenv("TROUPE_REDIS8_SERVER"), "redis8-server")).Dial(t, 2)
	ours, random := plugintest.Start(t).Dial(t, 2), rand.New(rand.NewPCG(1, 0))
	negativeLag := regexp.MustCompile(`"lag" -\d+`) // A false ENTRIESREAD can still cause it there.
	for range 60 {
		var history []string
		both := func(command string) {
			history = append(history, command)
			args := strings.Fields(command)
			require.Equal(t, theirs.Do(args...).Kind, ours.Do(args...).Kind, history)
		}
		both("DEL s")
		both("XGROUP CREATE s g 0 MKSTREAM")
		for last := 0; len(history) < 20; {
			some, few := random.IntN(last+2), random.IntN(4)
			choices := []string{
				fmt.Sprintf("XREADGROUP GROUP g c COUNT %d STREAMS s >", few+1), fmt.Sprint("XTRIM s MAXLEN ", few), fmt.Sprint("XDEL s ", some),
				fmt.Sprint("XGROUP SETID s g ", some), fmt.Sprintf("XGROUP SETID s g %d ENTRIESREAD %d", some, some*few),
				fmt.Sprintf("XGROUP CREATE s h $ ENTRIESREAD %d", some*few),
			}
			if i := random.IntN(2 * len(choices)); i < len(choices) {
				both(choices[i])
			} else {
				last++
				both(fmt.Sprintf("XADD s %d f v", last))
			}
			want := negativeLag.ReplaceAllString(theirs.Must("XINFO", "GROUPS", "s").String(), `"lag" 0`)
			require.Equal(t, want, ours.Must("XINFO", "GROUPS", "s").String(), history)
		}
	}
}

const extendedStream = `
	XCFGSET s IDMP-MAXSIZE 3
	XADD s IDMP p first * f v
	XADD s IDMPAUTO other * f v g w
	XGROUP CREATE s released 0
	XREADGROUP GROUP released c STREAMS s >
	XNACK s released FATAL IDS 1 2
	XNACK s released SILENT IDS 1 1`

func TestReleasedEntriesAndProducersCrossToAndFromRedis8(t *testing.T) {
	ours, theirs := plugintest.Start(t).Dial(t, 2), startPeer(t, cmp.Or(os.Getenv("TROUPE_REDIS8_SERVER"), "redis8-server")).Dial(t, 2)
	for _, way := range []struct{ from, to *plugintest.Conn }{{theirs, ours}, {ours, theirs}} {
		way.from.Play("DEL s\nXADD s 1 f v\nXADD s 2 f v" + extendedStream)
		way.to.Must("RESTORE", "s", "0", way.from.Must("DUMP", "s").Text, "REPLACE")
		require.Equal(t, portrait(way.from), portrait(way.to))
		for _, again := range []string{"XADD s IDMP p first * f w", "XADD s IDMPAUTO other * g w f v"} {
			require.Equal(t, way.from.Must(strings.Fields(again)...), way.to.Must(strings.Fields(again)...))
		}
		way.to.Play("XLEN s => 4")
		claimed := way.to.Must("XREADGROUP", "GROUP", "released", "d", "CLAIM", "60000", "STREAMS", "s", ">").String()
		require.Regexp(t, `"2-0".* 9223372036854775807\].*"1-0".* 0\]`, claimed)
	}
}

func TestAnOverridingRetentionCrossesToRedis8(t *testing.T) {
	ours, theirs := plugintest.Start(t).Dial(t, 2), startPeer(t, cmp.Or(os.Getenv("TROUPE_REDIS8_SERVER"), "redis8-server")).Dial(t, 2)
	ours.Play("CONFIG SET stream-idmp-duration 500\nXADD s 1 f v\nXCFGSET s IDMP-DURATION 100")
	theirs.Must("CONFIG", "SET", "stream-idmp-duration", "500")
	theirs.Must("RESTORE", "s", "0", ours.Must("DUMP", "s").Text)
	theirs.Play(`XINFO STREAM s =~ .* "idmp-duration" 100 .* "pids-tracked" 0 .*`)
}
