//go:build !linux

package slab

import "golang.org/x/sys/unix"

const adviseRelease = unix.MADV_FREE

func allowHugePages([]byte, bool) {}
