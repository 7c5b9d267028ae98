// Banknode is the standard node with the manual's bank, for the benchmark's rows on actors.
package main

import (
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/durable/bank"
	"github.com/troupekv/troupe/plugins/standard"
)

func main() { node.Main(standard.Plugins(bank.New())...) }
