// Command profiled is the standard node, writing CPU profiles into the
// directory $TROUPE_PROFILES. It writes one a second, since it will be killed.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"

	"github.com/google/renameio/v2"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/durable/bank"
	"github.com/troupekv/troupe/plugins/standard"
)

func main() {
	go func() { log.Fatal(profile(os.Getenv("TROUPE_PROFILES"))) }()
	node.Main(standard.Plugins(bank.New())...)
}

func profile(dir string) error {
	for second := 0; ; second++ {
		var samples bytes.Buffer
		if err := pprof.StartCPUProfile(&samples); err != nil {
			return err
		}
		time.Sleep(time.Second)
		pprof.StopCPUProfile()
		name := fmt.Sprintf("%d-%d.pprof", os.Getpid(), second)
		if err := renameio.WriteFile(filepath.Join(dir, name), samples.Bytes(), 0o644); err != nil {
			return err
		}
	}
}
