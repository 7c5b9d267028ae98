//go:build !linux

package session

import "net"

// socket exists only on Linux; elsewhere sessions use net.Conn.
type socket struct{}

func newSocket(net.Conn) *socket { return nil }

func (*socket) watch(*Session) (subscribed bool)          { return false }
func (*socket) await()                                    {}
func (*socket) read(int, []byte) (n int, more, open bool) { return 0, false, false }
func (*socket) write([]byte) int                          { return 0 }
func (*socket) done()                                     {}
