package persistence

import (
	"os"
	"strings"
)

// BootID names this start of the machine. It is empty if the system does not tell.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
