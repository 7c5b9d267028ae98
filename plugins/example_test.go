package plugins_test

import (
	"errors"
	"fmt"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// swap adds a command that sets a string only if it holds an expected value.
type swap struct{}

func (swap) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "swap", Commands: []plugins.Command{{
		Name: "swap", Syntax: "key old new", Summary: "Replaces a string that has the expected value.", Arity: 4,
		Flags: plugins.Write | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update),
		Run: func(c plugins.Call) error {
			entry, err := c.Write(c.Args()[1], "string")
			if err != nil {
				return err
			}
			matches := entry.Exists() && string(entry.Bytes()) == string(c.Args()[2])
			if matches {
				entry.SetBytes(c.Args()[3])
			}
			c.Reply().Bool(matches)
			return nil
		},
	}}}
}

func Example() {
	t := new(exampleT) // In a test, use its t.
	defer t.end()
	n := testcluster.Start(t, testcluster.Options{Plugins: func() []plugins.Plugin { return []plugins.Plugin{swap{}} }}).Owner("door")

	fmt.Println(n.Do("SET", "door", "open"))
	fmt.Println(n.Do("SWAP", "door", "open", "shut"))
	fmt.Println(n.Do("SWAP", "door", "open", "shut"))
	// Output:
	// OK <nil>
	// 1 <nil>
	// 0 <nil>
}

// guard forbids one command, and costs the others nothing.
type guard struct{}

func (guard) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "guard", Intercept: func(name string, _ plugins.Command, _ plugins.Handler) plugins.Handler {
		if name != "keys" {
			return nil
		}
		return func(plugins.Call) error { return errors.New("use SCAN") }
	}}
}

func ExampleManifest_intercept() {
	t := new(exampleT) // In a test, use its t.
	defer t.end()
	c := testcluster.Start(t, testcluster.Options{Plugins: func() []plugins.Plugin { return []plugins.Plugin{guard{}} }})

	_, err := c.Nodes()[0].Do("KEYS", "*")
	fmt.Println(err)
	// Output: ERR use SCAN
}
