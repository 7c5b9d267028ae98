package launch

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// BusOffset is the distance from a node's client port to its bus port.
const BusOffset = 10000

// claims holds, by address, a UDP socket for each TCP port that this process has
// picked. Other launchers and test clusters pass such a port over, so it stays
// free before its node starts and while it is down.
var claims sync.Map

// FreePort returns a port that is free on loopback, as is its bus port. Both lie
// below the range from which outgoing connections could take them meanwhile.
func FreePort() (int, error) {
	const lowest = 12000
	for range 100 {
		if port := lowest + rand.IntN(BusOffset); claim(port) && claim(port+BusOffset) {
			return port, nil
		}
	}
	return 0, errors.New("no free port on 127.0.0.1")
}

func claim(port int) bool {
	addr := "127.0.0.1:" + strconv.Itoa(port)
	socket, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	claims.Store(addr, socket)
	l, err := net.Listen("tcp", addr)
	return err == nil && l.Close() == nil
}
