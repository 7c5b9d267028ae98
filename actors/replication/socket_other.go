//go:build !linux

package replication

import "net"

func quick(conn net.Conn) net.Conn { return conn }
