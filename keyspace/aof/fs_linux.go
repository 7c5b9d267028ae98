package aof

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identify adds the time of birth, since the numbers of inodes are soon used again.
func (OS) Identify(path string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
