package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// daemonVariable marks the environment of the copy that runs in the background.
	daemonVariable = "TROUPE_DAEMON"
	// released ends the standard error of a daemon that has started.
	released = "\x00"
)

// IsDaemon reports whether StartDaemon started this process.
func IsDaemon() bool { return os.Getenv(daemonVariable) != "" }

// StartDaemon runs this program again in a session of its own, since Go cannot
// fork. It returns when the copy calls ReleaseParent, or with its last words.
func StartDaemon() error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("daemonize: %w", err)
	}
	daemon := &exec.Cmd{
		Path: program, Args: os.Args, Env: append(os.Environ(), daemonVariable+"=1"),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	stderr, err := daemon.StderrPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return fmt.Errorf("daemonize: %w", err)
	}
	said, _ := io.ReadAll(stderr) // Whatever came decides.
	if strings.HasSuffix(string(said), released) {
		return nil
	}
	_ = daemon.Wait() // ProcessState has the outcome.
	return fmt.Errorf("the daemon ended (%s): %s", daemon.ProcessState, strings.TrimSpace(string(said)))
}

// ReleaseParent lets the process that started this daemon exit.
func ReleaseParent() error {
	_, _ = os.Stderr.WriteString(released) // The parent may be gone.
	// A daemon's standard output is the null device.
	return unix.Dup2(unix.Stdout, unix.Stderr)
}
