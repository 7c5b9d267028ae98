// Command node runs a Troupe node with the standard plugins.
package main

import (
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"
)

func main() {
	node.Main(standard.Plugins()...)
}
