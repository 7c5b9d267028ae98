package launch

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// childAttributes keeps the terminal's Ctrl-C from a node, which its parent
// stops in order, and ends the node if the parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// awaitStop returns once every thread of a child has stopped, or it has ended. Until then it may still answer.
func awaitStop(pid int) {
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}
