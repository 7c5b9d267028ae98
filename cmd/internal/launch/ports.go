package launch

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/troupekv/troupe/transport/ports"
)

// BusOffset is the distance from a node's client port to its bus port.
const BusOffset = 10000

// claims are never released, because a node may restart at any time.
var claims ports.Claims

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
	l, err := claims.Listen("127.0.0.1:" + strconv.Itoa(port))
	return err == nil && l.Close() == nil
}
