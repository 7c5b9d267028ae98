//go:build !linux && !wasip1

package slab

import "golang.org/x/sys/unix"

const adviseRelease = unix.MADV_FREE

func allowHugePages([]byte, bool) {}
