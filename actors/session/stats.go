package session

import (
	"strconv"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
)

type traffic struct{ in, out int64 }

func (t *traffic) add(info clients.Info) {
	t.in += info.BytesIn
	t.out += info.BytesOut
}

// Traffic returns the bytes received from and sent to clients since ResetStats.
func (v *Server) Traffic() (in, out int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	total := v.departed
	for _, s := range v.sessions {
		total.add(s.Info())
	}
	return total.in, total.out
}

// ResetStats sets the server's counters to zero.
func (v *Server) ResetStats() {
	in, out := v.Traffic()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.departed.add(clients.Info{BytesIn: -in, BytesOut: -out})
	c := &v.counters
	c.accepted.Store(0)
	c.rejected.Store(0)
	c.queryLimitKills.Store(0)
	c.outputLimitKills.Store(0)
	c.evicted.Store(0)
	v.holdTimes.reset()
}

func (v *Server) infoSections() []plugins.InfoSection {
	return []plugins.InfoSection{
		{Name: "Clients", Fields: v.clientFields}, {Name: "Stats", Fields: v.statFields}, {Name: "Replication", Fields: v.holdFields},
		{Name: "Server", Fields: func(add func(name, value string)) { add("availability_zone", v.Zone()) }},
	}
}

func (v *Server) clientFields(add func(name, value string)) {
	var connected, blocked, subscribed, watching int
	for _, s := range v.Sessions() {
		info := s.Info()
		connected += oneIf(info.Kind != clients.Replica)
		blocked += oneIf(info.Blocked)
		subscribed += oneIf(info.Kind == clients.PubSub)
		watching += oneIf(info.Watched > 0)
	}
	add("connected_clients", strconv.Itoa(connected))
	add("maxclients", v.settings.maxClients.String())
	add("blocked_clients", strconv.Itoa(blocked))
	all, onDelete := v.data.Slots.BlockingKeys()
	add("total_blocking_keys", strconv.FormatInt(all, 10))
	add("total_blocking_keys_on_nokey", strconv.FormatInt(onDelete, 10))
	add("pubsub_clients", strconv.Itoa(subscribed))
	add("watching_clients", strconv.Itoa(watching))
}

func (v *Server) statFields(add func(name, value string)) {
	number := func(name string, n int64) { add(name, strconv.FormatInt(n, 10)) }
	in, out := v.Traffic()
	number("total_connections_received", v.counters.accepted.Load())
	number("rejected_connections", v.counters.rejected.Load())
	number("total_net_input_bytes", in)
	number("total_net_output_bytes", out)
	number("evicted_clients", v.counters.evicted.Load())
	number("client_query_buffer_limit_disconnections", v.counters.queryLimitKills.Load())
	number("client_output_buffer_limit_disconnections", v.counters.outputLimitKills.Load())
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
