// Package launch runs cluster nodes, Troupe's or real ones, as child processes
// on loopback. Whoever starts a Process must end it with Kill or Stop.
package launch

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/admin"
)

const (
	readyLine = "Ready to accept connections"
	// stopGrace is how long a node may take over SIGTERM before it is killed.
	stopGrace = 20 * time.Second
)

// Spec says how to run a node.
type Spec struct {
	Path   string   // the server's binary
	Config string   // a configuration file, if any
	Dir    string   // each node gets a directory in here, named after its port
	Flags  []string // added to the standard ones, which they override
	Host   string   // a loopback address; 127.0.0.1 if empty
	Port   int      // zero picks a free one
	HTTP   bool     // also serves HTTP, on a free port
	CPUs   string   // if set, the cores to run on, as taskset lists them
	// Standalone is cluster-enabled no.
	Standalone bool
	// Persist leaves the server's own defaults for its files. Otherwise it writes only those that Flags ask for.
	Persist bool
}

// With returns the spec with more flags.
func (s Spec) With(flags ...string) Spec {
	s.Flags = slices.Concat(s.Flags, flags)
	return s
}

func (s Spec) host() string { return cmp.Or(s.Host, "127.0.0.1") }

func (s Spec) addr(port int) string { return net.JoinHostPort(s.host(), strconv.Itoa(port)) }

// Process is a node. It keeps its address and directory across restarts.
type Process struct {
	Addr   string
	Dir    string
	URL    string        // of the dashboard, if the spec has HTTP
	Client *redis.Client // speaks to this node alone, and never retries

	spec   Spec
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a node and waits until it accepts connections.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	var err error
	if spec.Port == 0 {
		if spec.Port, err = FreePort(); err != nil {
			return nil, err
		}
	}
	p := &Process{Addr: spec.addr(spec.Port), spec: spec}
	if spec.HTTP {
		httpPort, err := FreePort()
		if err != nil {
			return nil, err
		}
		p.spec = spec.With("--http-port", strconv.Itoa(httpPort))
		p.URL = "http://" + spec.addr(httpPort)
	}
	if p.Dir, err = filepath.Abs(filepath.Join(spec.Dir, strconv.Itoa(spec.Port))); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := p.Restart(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Restart runs a node that has ended, with the files that it left.
func (p *Process) Restart(ctx context.Context) error {
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	earlier := len(p.Log())
	cmd, exited := p.command(), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	p.Client = admin.Dialer{Timeout: time.Minute}.Dial(p.Addr)
	go func() {
		_ = cmd.Wait() // the outcome is read from ProcessState
		close(exited)
	}()
	if err := p.awaitReady(ctx, earlier); err != nil {
		p.Kill()
		return err
	}
	return nil
}

// Upgrade is Restart with another binary.
func (p *Process) Upgrade(ctx context.Context, path string) error {
	p.spec.Path = path
	return p.Restart(ctx)
}

func (p *Process) command() *exec.Cmd {
	args := []string{
		p.spec.Path, "--bind", p.spec.host(), "--port", strconv.Itoa(p.spec.Port), "--dir", p.Dir,
		"--cluster-enabled", "yes", "--repl-diskless-sync-delay", "0",
	}
	if p.spec.Standalone {
		args = append(args, "--cluster-enabled", "no")
	}
	if !p.spec.Persist {
		args = append(args, "--save", "")
	}
	args = append(args, p.spec.Flags...)
	if p.spec.Config != "" {
		args = slices.Insert(args, 1, p.spec.Config)
	}
	if p.spec.CPUs != "" {
		args = append([]string{"taskset", "-c", p.spec.CPUs}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}

// awaitReady trusts the log, since an answer on the port could be a stranger's.
func (p *Process) awaitReady(ctx context.Context, logOffset int) error {
	for !strings.Contains(p.Log()[logOffset:], readyLine) {
		select {
		case <-p.exited:
			return p.ExitError()
		case <-ctx.Done():
			return fmt.Errorf("waiting for the node at %s to start: %w", p.Addr, context.Cause(ctx))
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

func (p *Process) logPath() string { return filepath.Join(p.Dir, "node.log") }

// Log returns all that the node has printed, in this run and earlier ones.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logPath()) // a log that is missing is empty
	return string(log)
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// HasExited reports whether the process has ended by now.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitError describes how the process ended, with its last words.
func (p *Process) ExitError() error {
	<-p.exited
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return fmt.Errorf("the node at %s ended (%s): %s", p.Addr, p.cmd.ProcessState, strings.Join(lines[max(0, len(lines)-3):], " | "))
}

// PID is the id of the current or last process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Freeze suspends the process. Its sockets stay open.
func (p *Process) Freeze() {
	p.Signal(syscall.SIGSTOP)
	awaitStop(p.PID())
}

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill crashes the node, with any children that it forked, and waits for its end.
func (p *Process) Kill() {
	if !p.HasExited() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // it may have just ended
		<-p.exited
	}
	p.Client.Close()
}

// Stop shuts the node down with SIGTERM, and reports an unclean end.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	p.Thaw()
	select {
	case <-p.exited:
	case <-time.After(stopGrace):
	}
	p.Kill()
	if !p.cmd.ProcessState.Success() {
		return p.ExitError()
	}
	return nil
}

// Version returns the first line that a server prints for --version.
func Version(path string) (string, error) {
	out, err := exec.Command(path, "--version").Output()
	line, _, _ := bytes.Cut(out, []byte("\n"))
	return string(line), err
}
