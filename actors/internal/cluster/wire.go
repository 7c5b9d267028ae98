package cluster

import "github.com/troupekv/troupe/transport/bus"

// Wire returns those of the flags that travel on the bus.
func (f Flags) Wire() bus.NodeFlags {
	on := func(flag Flags, wire bus.NodeFlags) bus.NodeFlags {
		if f&flag == 0 {
			return 0
		}
		return wire
	}
	return on(Myself, bus.Myself) | on(Master, bus.Master) | on(Replica, bus.Replica) |
		on(Suspected, bus.Suspected) | on(Failed, bus.Failed) |
		on(NoAddress, bus.NoAddress) | on(NoFailover, bus.NoFailover)
}

// WirePorts returns the client ports in the order of the bus, which has the TLS port first under tls-cluster.
func (a Address) WirePorts(tls bool) (port, other uint16) {
	if tls {
		return uint16(a.TLSPort), uint16(a.Port)
	}
	return uint16(a.Port), uint16(a.TLSPort)
}

// WireAddress reverses WirePorts.
func WireAddress(ip string, port, other, busPort uint16, tls bool) Address {
	if tls {
		port, other = other, port
	}
	return Address{IP: ip, Port: int(port), TLSPort: int(other), BusPort: int(busPort)}
}
