package control

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
	"github.com/troupekv/troupe/transport/nodelist"
)

func parseMaster(text string) (cluster.Address, error) {
	words := strings.Fields(text)
	if len(words) == 0 || strings.EqualFold(strings.Join(words, " "), "no one") {
		return cluster.Address{}, nil
	}
	port, err := strconv.ParseUint(words[len(words)-1], 10, 16)
	if len(words) != 2 || err != nil || strings.ContainsFunc(words[0], unicode.IsControl) {
		return cluster.Address{}, errors.New("a master is given as a host and a port")
	}
	return cluster.Address{IP: words[0], Port: int(port)}, nil
}

func validFileName(name string) error {
	if name == "" {
		return errors.New("cluster-config-file can't be empty")
	}
	return nil
}

func validSeeds(text string) error {
	for _, seed := range strings.Fields(text) {
		host, port, err := net.SplitHostPort(seed)
		if n, ok := nodelist.ParsePort(port); err != nil || host == "" || !ok || n == 0 {
			return fmt.Errorf("seed %q is not host:port", seed)
		}
	}
	return nil
}

// validAnnouncedIP takes a host name too, as Redis does, if it fits the bus's field.
func validAnnouncedIP(text string) error {
	// ParseAddr takes any text for a zone, even what would end a field of nodes.conf.
	if ip, err := netip.ParseAddr(text); len(text) > 45 || err != nil && validHostname(text) != nil || validNodeName(ip.Zone()) != nil {
		return errors.New("must be an IP address")
	}
	return nil
}

func validIP(family string, is func(netip.Addr) bool) func(string) error {
	return func(text string) error {
		if ip, err := netip.ParseAddr(text); text != "" && (err != nil || !is(ip) || ip.Zone() != "") {
			return fmt.Errorf("Invalid %s address", family)
		}
		return nil
	}
}

func validHostname(text string) error {
	if len(text) >= 256 {
		return errors.New("Hostnames must be less than 256 characters")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '.' }) {
		return errors.New("Hostnames may only contain alphanumeric characters, hyphens or dots")
	}
	return nil
}

func validNodeName(text string) error {
	if len(text) >= 256 || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("!#$%&()*+:;<>?@[]^{|}~,=", r) }) {
		return errors.New("Announced human node name contained invalid character")
	}
	return nil
}

func isAlphanumeric(r rune) bool {
	return r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

func validZone(name string) error {
	if len(name) > bus.MaxZoneLen || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("it must have at most %d bytes, and no control characters", bus.MaxZoneLen)
	}
	return nil
}
