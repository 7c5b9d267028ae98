//go:build !linux

package launch

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from a node, which its parent
// stops in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// awaitStop has no portable way to wait without reaping the child.
func awaitStop(int) {}
