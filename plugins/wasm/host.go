package wasm

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/wasm/abi"
	"github.com/troupekv/troupe/transport/resp"
)

// host is the little of plugins.Host that a module has.
type host struct {
	// Spawner has no methods in a module.
	plugins.Spawner
	guest *guest
}

func (h host) Logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: h, DisableTime: true, Color: hclog.ColorOff})
}

// Write passes a line to the node's log.
func (h host) Write(line []byte) (int, error) {
	// A type's Save may log while another message is half built.
	question := abi.Message{}.Int(abi.Log).Bytes(line)
	h.guest.receive(sendFrom(&question[0], uint32(len(question))))
	return len(line), nil
}

func (h host) Plugin(name string) plugins.Plugin {
	if name == durable.Name {
		return h
	}
	return nil
}

func (h host) Manifest() plugins.Manifest { return plugins.Manifest{Name: durable.Name} }

// Register implements durable.Registry.
func (h host) Register(_ string, kinds []durable.Kind) error {
	h.guest.kinds = append(h.guest.kinds, kinds...)
	return nil
}

// The rest reaches into the node.

func (host) Setting(string) (string, bool)             { panic(unsupported("Host.Setting")) }
func (host) MaxBulkLen() int64                         { panic(unsupported("Host.MaxBulkLen")) }
func (host) Busy(error) func()                         { panic(unsupported("Host.Busy")) }
func (host) Cluster() plugins.Cluster                  { panic(unsupported("Host.Cluster")) }
func (host) Changes() plugins.Changes                  { panic(unsupported("Host.Changes")) }
func (host) OnKeyEvent(func(plugins.KeyEvent))         { panic(unsupported("Host.OnKeyEvent")) }
func (host) OnClusterEvent(func(plugins.ClusterEvent)) { panic(unsupported("Host.OnClusterEvent")) }
func (host) OnMessage(func(plugins.Message))           { panic(unsupported("Host.OnMessage")) }
func (host) Send(string, []byte) error                 { panic(unsupported("Host.Send")) }
func (host) Topology() plugins.Topology                { panic(unsupported("Host.Topology")) }
func (host) Moves() []plugins.Move                     { panic(unsupported("Host.Moves")) }
func (host) Slots() []plugins.SlotStats                { panic(unsupported("Host.Slots")) }
func (host) Commands() []plugins.CommandStats          { panic(unsupported("Host.Commands")) }
func (host) Actors() plugins.ActorInfo                 { panic(unsupported("Host.Actors")) }
func (host) Info(...string) map[string]string          { panic(unsupported("Host.Info")) }
func (host) Metrics() []plugins.Metric                 { panic(unsupported("Host.Metrics")) }

func (host) Run(context.Context, *resp.Writer, ...string) error { panic(unsupported("Host.Run")) }
func (host) Authorize(_, _ string, _ ...string) error           { panic(unsupported("Host.Authorize")) }
func (host) MoveSlots([]plugins.SlotRange, string) error        { panic(unsupported("Host.MoveSlots")) }
