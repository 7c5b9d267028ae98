package launch

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from a node, which its parent
// stops in order, and ends the node if the parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
