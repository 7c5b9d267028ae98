package main

import (
	"bufio"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// startAfter runs a node with its default files, from a shell that has run setup. Its tests
// are not parallel: a script cannot run while another test's fork still has it open.
func startAfter(t *testing.T, setup string, spec launch.Spec) *launch.Process {
	spec.Path, spec.Dir, spec.Persist = filepath.Join(t.TempDir(), "node"), t.TempDir(), true
	require.NoError(t, os.WriteFile(spec.Path, fmt.Appendf(nil, "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", setup, launchtest.Node(t)), 0o700))
	node, err := launch.Start(launchtest.Context(t), spec)
	require.NoError(t, err)
	t.Cleanup(node.Kill)
	return node
}

// nodeCommand is for tests that need the process's own streams. Its client tries until the node listens.
func nodeCommand(t *testing.T, dir string, args ...string) (*exec.Cmd, *redis.Client) {
	port, err := launch.FreePort()
	require.NoError(t, err)
	cmd := exec.CommandContext(launchtest.Context(t), launchtest.Node(t), append(args, "--port", strconv.Itoa(port), "--dir", dir)...)
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + strconv.Itoa(port), DialerRetries: 1, ReadTimeout: launchtest.Patience})
	t.Cleanup(func() { client.Close() })
	return cmd, client
}

func awaitInFile(t *testing.T, path, text string) {
	t.Helper()
	launchtest.Eventually(t, func(c *assert.CollectT) {
		content, _ := os.ReadFile(path)
		assert.Contains(c, string(content), text)
	})
}

func TestSIGHUPReopensTheLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log := filepath.Join(dir, "log")
	cmd, client := nodeCommand(t, dir, "--logfile", log)
	require.NoError(t, cmd.Start())
	awaitInFile(t, log, "Ready to accept")
	require.NoError(t, os.Rename(log, log+".1"))
	require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
	awaitInFile(t, log, "SIGHUP")
	require.NoError(t, client.Ping(t.Context()).Err())

	require.NoError(t, cmd.Process.Signal(syscall.SIGABRT))
	require.Error(t, cmd.Wait())
	awaitInFile(t, log, "goroutine 1 ")
}

func TestANodeOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd, client := nodeCommand(t, dir)
	log, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "Ready to accept"); {
	}
	require.NoError(t, log.Close())
	require.NoError(t, client.Save(t.Context()).Err())
	require.NoError(t, os.Remove(filepath.Join(dir, "dump.rdb")))

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	assert.FileExists(t, filepath.Join(dir, "dump.rdb"))
}

func TestConnectionsLeaveDescriptorsForFilesReplicasAndTheBus(t *testing.T) {
	ctx := launchtest.Context(t)
	master := startAfter(t, "ulimit -n 256", launch.Spec{HTTP: true})
	operator := master.Client.Conn()
	require.NoError(t, operator.ClusterAddSlotsRange(ctx, 0, 16383).Err())
	assert.Equal(t, map[string]string{"maxclients": "128"}, operator.ConfigGet(ctx, "maxclients").Val())
	assert.ErrorContains(t, operator.ConfigSet(ctx, "maxclients", "129").Err(), "try with 128")
	flood := func(addr string) (last net.Conn) {
		for range 400 {
			conn, err := net.Dial("tcp", addr)
			require.NoError(t, err)
			t.Cleanup(func() { conn.Close() })
			last = conn
		}
		require.NoError(t, last.SetDeadline(time.Now().Add(launchtest.Patience)))
		return last
	}
	answer := func(conn net.Conn) string {
		line, err := bufio.NewReader(conn).ReadString('\n')
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		return line
	}

	flood(master.Addr)
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, operator.Info(ctx, "stats").Val(), "rejected_connections:273\r\n")
	})
	replica := launchtest.Start(t, launchtest.Node(t), 1)[0]
	host, port, _ := net.SplitHostPort(master.Addr)
	require.NoError(t, replica.Client.ClusterMeet(ctx, host, port).Err())
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, replica.Client.ClusterReplicate(ctx, operator.ClusterMyID(ctx).Val()).Err())
	})
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, replica.Client.Info(ctx, "replication").Val(), "master_link_status:up")
	})

	assert.Empty(t, answer(flood(strings.TrimPrefix(master.URL, "http://"))))
	assert.Equal(t, "-ERR max number of clients reached\r\n", answer(flood(master.Addr)))
	number, _ := strconv.Atoi(port)
	answer(flood(net.JoinHostPort(host, strconv.Itoa(number+10000))))
	require.NoError(t, operator.ClusterSaveConfig(ctx).Err())
	require.NoError(t, operator.Save(ctx).Err())
	assert.NotContains(t, master.Log(), "too many open files")
}

func TestFilesAreNotForOtherUsers(t *testing.T) {
	ctx, file := launchtest.Context(t), filepath.Join(t.TempDir(), "node.conf")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.Chmod(file, 0o644))
	node := startAfter(t, "umask 0", launch.Spec{Config: file, Flags: []string{"--masterauth", "secret"}})
	require.NoError(t, node.Client.ConfigRewrite(ctx).Err())
	require.NoError(t, node.Stop())

	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o640), info.Mode())
	var names []string
	require.NoError(t, filepath.Walk(node.Dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		names = append(names, info.Name())
		return nil
	}))
	assert.Subset(t, names, []string{"dump.rdb", "nodes.conf", "appendonly.aof.manifest"})
}

func TestOtherUsersSeeNoPasswordInTheCommandLine(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a node change its command line")
	}
	dir := t.TempDir()
	cmd, client := nodeCommand(t, dir, "--logfile", "log", "--daemonize", "yes", "--pidfile", "pid",
		"--masterauth=first-word", "--cluster-secret", "--second-word", "--user", "u", "on", ">third-word")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	defer stopDaemon(t, filepath.Join(dir, "pid"))
	awaitInFile(t, filepath.Join(dir, "log"), "Ready to accept")

	shown, err := os.ReadFile("/proc/" + client.InfoMap(t.Context()).Item("Server", "process_id") + "/cmdline")
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "-word")
	assert.Contains(t, strings.ReplaceAll(string(shown), "\x00", " "), "--masterauth *** --cluster-secret *** --user * ** *** --port ")
	assert.Equal(t, map[string]string{"masterauth": "first-word"}, client.ConfigGet(t.Context(), "masterauth").Val())
	assert.Equal(t, "OK", client.Do(t.Context(), "auth", "u", "third-word").Val())
}

func stopDaemon(t *testing.T, pidFile string) {
	text, err := os.ReadFile(pidFile)
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.NoFileExists(c, pidFile) })
}

func TestASupervisedNodeStaysInFrontAndTellsSystemd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	socketDir, err := os.MkdirTemp("", "") // A socket's path must be short.
	require.NoError(t, err)
	defer os.RemoveAll(socketDir)
	systemd, err := net.ListenPacket("unixgram", filepath.Join(socketDir, "notify"))
	require.NoError(t, err)
	defer systemd.Close()
	require.NoError(t, systemd.SetDeadline(time.Now().Add(launchtest.Patience)))
	await := func(state string) {
		for message := make([]byte, 256); ; {
			n, _, err := systemd.ReadFrom(message)
			require.NoError(t, err)
			if strings.HasSuffix(string(message[:n]), state) {
				return
			}
		}
	}

	cmd, client := nodeCommand(t, dir, "--daemonize", "yes", "--supervised", "systemd")
	cmd.Env = append(os.Environ(), "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	require.NoError(t, cmd.Start())
	await("READY=1")
	info := client.InfoMap(t.Context()).Val()
	assert.Equal(t, strconv.Itoa(cmd.Process.Pid), info["Server"]["process_id"])
	assert.Equal(t, "0", info["Persistence"]["loading"])
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	await("STOPPING=1")
	require.NoError(t, cmd.Wait())
}

func TestADaemonLeavesItsParentOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd, client := nodeCommand(t, dir, "--daemonize", "yes", "--pidfile", "pid", "--logfile", "log")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	defer stopDaemon(t, filepath.Join(dir, "pid"))
	awaitInFile(t, filepath.Join(dir, "log"), "Ready to accept")
	require.NoError(t, client.Ping(t.Context()).Err())

	second, _ := nodeCommand(t, dir, "--daemonize", "yes")
	out, err = second.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "already used by another node")
}

func TestTheUnitLetsTheNodeRewriteItsConfiguration(t *testing.T) {
	text, err := os.ReadFile("dist/troupe.service")
	require.NoError(t, err)
	unit := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[name] = value
	}
	command := strings.Fields(unit["ExecStart"])
	dir := filepath.Dir(command[1])
	assert.Equal(t, dir, unit["ReadWritePaths"])
	assert.Regexp(t, `install -d -m 700 -o `+unit["User"]+` .*`+dir+"\n", string(text))
	assert.Equal(t, "notify", unit["Type"])
	assert.Equal(t, []string{"--supervised", "systemd"}, command[2:])
}
