package aof

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func (OS) Identify(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
