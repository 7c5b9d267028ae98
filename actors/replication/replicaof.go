package replication

import (
	"errors"
	"math"
	"net"
	"strconv"

	"github.com/troupekv/troupe/plugins"
)

func (r *Replication) replicaOf(c plugins.Call) error {
	host, port := c.Args()[1], c.Args()[2]
	switch {
	case !c.Standalone():
		return errors.New("REPLICAOF not allowed in cluster mode.")
	case r.failoverState() != noFailover:
		return errors.New("REPLICAOF not allowed while failing over.")
	case plugins.Is(host, "no") && plugins.Is(port, "one"):
		c.Reply().OK()
		return r.Follow("")
	}
	number, err := plugins.Int(port)
	if err != nil || number < 0 || number > math.MaxUint16 {
		return errors.New("Invalid master port")
	}
	addr := net.JoinHostPort(string(host), strconv.FormatInt(number, 10))
	if master := r.Data.View().MyMaster(); master != nil && r.MasterAddr(master) == addr {
		c.Reply().Status("OK Already connected to specified master")
		return nil
	}
	c.Reply().OK()
	return r.Follow(addr)
}
