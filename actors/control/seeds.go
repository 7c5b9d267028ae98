package control

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	resolveTimeout = 5 * time.Second
	// maxSeedAddresses bounds the visits to one name.
	maxSeedAddresses = 16
)

// visitSeeds resolves the seeds anew, since their names may lead elsewhere by now.
func (p *Plane) visitSeeds() {
	defer p.resolving.Store(false)
	var all, needed []string
	for _, seed := range strings.Fields(p.opts.Settings.Seeds.Get()) {
		addrs := p.resolve(seed)
		if len(addrs) == 0 {
			needed = append(needed, seed)
		}
		for _, addr := range addrs {
			// A name often has addresses of both kinds for a node that listens on IPv4 alone.
			if all = append(all, addr.String()); addr.Addr().Is4() == addrs[0].Addr().Is4() {
				needed = append(needed, addr.String())
			}
		}
	}
	p.tell(msg.Topology, msg.SeedsFound{Needed: needed})
	for _, addr := range all {
		p.tell(msg.Topology, msg.Visit{Addr: addr})
	}
}

// resolve returns a seed's addresses in order, IPv4 first.
func (p *Plane) resolve(seed string) (addrs []netip.AddrPort) {
	host, port, _ := net.SplitHostPort(seed) // The setting has checked both.
	number, _ := strconv.ParseUint(port, 10, 16)
	ctx, cancel := context.WithTimeout(p.life, resolveTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		p.log.Debug("cannot resolve a seed", "seed", seed, "error", err)
	}
	for _, ip := range ips {
		addrs = append(addrs, netip.AddrPortFrom(ip.Unmap(), uint16(number)))
	}
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	return addrs[:min(len(addrs), maxSeedAddresses)]
}
