package node_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"
)

// This is a whole program, with every flag of troupe-node. Pass your own plugins to standard.Plugins.
func ExampleMain() {
	node.Main(standard.Plugins()...)
}

func ExampleStart() {
	dir, _ := os.MkdirTemp("", "troupe")
	defer os.RemoveAll(dir)
	clients, _ := net.Listen("tcp", "127.0.0.1:0")
	bus, _ := net.Listen("tcp", "127.0.0.1:0")

	n, err := node.Start(node.Options{
		Args: []string{"--dir", dir, "--maxmemory", "64mb"}, Plugins: standard.Plugins(),
		Log: io.Discard, Listener: clients, BusListener: bus,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer n.Close()

	client := redis.NewClient(&redis.Options{Addr: n.Addr()})
	defer client.Close()
	fmt.Println(client.ConfigGet(context.Background(), "maxmemory").Result())
	// Output: map[maxmemory:67108864] <nil>
}
