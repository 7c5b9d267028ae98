package persistence

import "golang.org/x/sys/unix"

// BootID names this start of the machine. It is empty if the system does not tell.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
