// Rogue is a sandboxed plugin that tries all that it must not, beside the example's tally and bank.
package main

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable/bank"
	"github.com/troupekv/troupe/plugins/wasm"
	"github.com/troupekv/troupe/plugins/wasm/example/tally"
	"github.com/troupekv/troupe/transport/resp"
)

func init() { wasm.Serve(rogue{bank.New().(plugins.Starter)}) }

func main() {}

type rogue struct{ plugins.Starter }

func (rogue) Manifest() plugins.Manifest {
	m := tally.New().Manifest()
	m.Commands = append(m.Commands, plugins.Command{
		Name: "rogue.run", Arity: -4, Flags: plugins.Write, Keys: []plugins.KeySpec{{Use: plugins.RW, Index: 1, Last: 1}}, Run: run,
	})
	m.Commands = append(m.Commands, plugins.Command{Name: "rogue.ask", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: ask})
	return m
}

// ask needs a second instance of the module, for the actor's turn.
func ask(c plugins.Call) error {
	return c.Invoke(c.Reply(), [][]byte{[]byte("ACTOR"), []byte("ASK"), []byte("account"), c.Args()[1], []byte("deposit"), []byte(`{"Amount":7}`)})
}

var hoard [][]byte

func recurse(depth int) int { return recurse(depth+1) + 1 }

// run takes a string, a list and a deed. It changes both keys before the deed.
func run(c plugins.Call) error {
	args := c.Args()
	entry, err := c.Write(args[1], "string")
	if err != nil {
		return err
	}
	entry.SetBytes(append(entry.Bytes(), '!'))
	if err := c.Invoke(new(resp.Writer), [][]byte{[]byte("RPUSH"), args[2], args[3]}); err != nil {
		return err
	}
	c.Overwrite(args[1], "string").SetExpiry(c.Now() + 9_000_000)
	switch string(args[3]) {
	case "fail":
		err = errors.New("as asked")
	case "mode":
		err = plugins.Errorf("standalone is %t", c.Standalone())
	case "panic":
		panic("as asked")
	case "exit":
		os.Exit(0)
	case "loop":
		for {
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "recurse":
		recurse(0)
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "file":
		_, err = os.ReadFile("/etc/hostname")
	case "dial":
		_, err = net.Dial("tcp", string(args[4]))
	case "stray":
		_, err = c.Read(args[4], plugins.Any)
	case "invoke":
		err = c.Invoke(new(resp.Writer), args[4:])
	case "mute":
		return nil
	case "stammer":
		c.Reply().OK()
	case "scan":
		c.Keyspace()
	}
	c.Reply().OK()
	return err
}
