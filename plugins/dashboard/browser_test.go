package dashboard_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// browser drives one tab of headless Chromium by the DevTools protocol, which
// over a pipe is JSON messages that each end in a zero byte.
type browser struct {
	t        *testing.T
	requests *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
	// problems are the uncaught exceptions and the violations of the content security policy.
	problems []string
}

type params = map[string]any

func startBrowser(t *testing.T) *browser {
	binary, err := exec.LookPath("chromium")
	if err != nil {
		t.Skipf("no browser to show the page in: %v", err)
	}
	theirRequests, requests, err := os.Pipe()
	require.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)

	chromium := exec.Command(binary, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-extensions", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox") // It refuses to start as root otherwise.
	}
	var output strings.Builder
	chromium.Stderr, chromium.ExtraFiles = &output, []*os.File{theirRequests, theirReplies}
	chromium.SysProcAttr, chromium.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
	require.NoError(t, chromium.Start())
	theirRequests.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL) // With its helpers, which write to the profile.
		_ = chromium.Wait()                                      // It reports the kill.
		requests.Close()
		replies.Close()
		if t.Failed() {
			t.Log(output.String())
		}
	})
	return &browser{t: t, requests: requests, replies: replies, reader: bufio.NewReader(replies)}
}

type result struct {
	TargetID, SessionID string
	Result              struct{ Value string }
}

func (b *browser) call(method string, p params) result {
	b.lastID++
	request := params{"id": b.lastID, "method": method, "params": p}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	encoded, err := json.Marshal(request)
	require.NoError(b.t, err)
	_, err = b.requests.Write(append(encoded, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.replies.SetReadDeadline(time.Now().Add(2*patience)))
	for {
		text, err := b.reader.ReadBytes(0)
		require.NoError(b.t, err, method)
		var reply struct {
			ID     int
			Method string
			Params struct{ Entry struct{ Source string } }
			Result result
			Error  json.RawMessage
		}
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		if reply.Method == "Runtime.exceptionThrown" || reply.Params.Entry.Source == "security" {
			b.problems = append(b.problems, string(text))
		}
		if reply.ID == b.lastID {
			require.Empty(b.t, string(reply.Error), method)
			return reply.Result
		}
	}
}

func (b *browser) open(url string) {
	tab := b.call("Target.createTarget", params{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}).SessionID
	b.call("Runtime.enable", params{})
	b.call("Log.enable", params{})
	b.call("Page.navigate", params{"url": url})
}

func (b *browser) evaluate(expression string) string {
	return b.call("Runtime.evaluate", params{"expression": "String(" + expression + ")"}).Result.Value
}

// until waits for an expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(100 * time.Millisecond); b.evaluate(expression) != "true"; <-tick {
		require.Empty(b.t, b.problems)
		require.True(b.t, time.Now().Before(deadline), expression)
	}
}

// waitFor waits until an element shows a text. Runs of white space count as one space.
func (b *browser) waitFor(selector, want string) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		text := b.evaluate(fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector))
		text = strings.Join(strings.Fields(text), " ")
		require.Empty(b.t, b.problems)
		if strings.Contains(text, want) {
			return
		}
		require.True(b.t, time.Now().Before(deadline), "%s shows %q, without %q", selector, text, want)
	}
}
