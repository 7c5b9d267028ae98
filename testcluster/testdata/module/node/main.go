// Command node is Troupe with one more plugin.
package main

import (
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"

	"example.com/outside/tally"
)

func main() {
	node.Main(standard.Plugins(tally.Plugin{})...)
}
