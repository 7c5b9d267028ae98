// Package capture publishes every committed write to a NATS JetStream server.
//
// It reads a [plugins.Feed], and acknowledges an entry only once the server has
// stored it. An entry that comes again has the same message id, so JetStream drops it.
package capture

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

const (
	batchEntries = 1024
	retryPause   = 500 * time.Millisecond
)

type plugin struct {
	url, subject *setting.String

	log  hclog.Logger
	feed plugins.Feed
	life context.Context
	stop context.CancelFunc

	published atomic.Int64
	// trouble is why changes cannot be published, or empty.
	trouble atomic.Pointer[string]
}

// New returns the plugin, which does nothing unless capture-nats-url is set.
func New() plugins.Plugin {
	p := &plugin{url: setting.NewString("", nil), subject: setting.NewString("troupe.changes", checkSubject)}
	p.life, p.stop = context.WithCancel(context.Background())
	p.trouble.Store(new(""))
	return p
}

func checkSubject(subject string) error {
	if strings.ContainsAny(subject, "*> \t\r\n") || strings.Contains("."+subject+".", "..") {
		return errors.New("a subject is words with dots between, without spaces or wildcards")
	}
	return nil
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "capture",
		Settings: []setting.Key{{
			Name: "capture-nats-url", Value: p.url, Immutable: true, Secret: true,
			Doc: "The NATS JetStream server that gets every write, such as nats://user:password@host:4222. Give every node the same.",
		}, {
			Name: "capture-subject", Value: p.subject, Immutable: true,
			Doc: "Writes are published to this subject, a dot and their slot. A stream of the server must take those subjects.",
		}},
		Info: []plugins.InfoSection{{Name: "Stats", Fields: func(add func(name, value string)) {
			if p.feed != nil {
				add("capture_published", strconv.FormatInt(p.published.Load(), 10))
				add("capture_error", *p.trouble.Load())
			}
		}}},
	}
}

func (p *plugin) Start(host plugins.Host) (err error) {
	if p.url.Get() == "" {
		return nil
	}
	p.log = host.Logger()
	if p.feed, err = host.Changes().Feed("capture"); err == nil {
		_, err = host.Spawn("publisher", func() actor.Actor { return p })
	}
	return err
}

func (p *plugin) Stop() { p.stop() }

// Receive publishes until the node stops.
func (p *plugin) Receive(ctx actor.Context) {
	if _, started := ctx.Message().(*actor.Started); !started {
		return
	}
	for p.life.Err() == nil {
		if err := p.connectAndPublish(); p.life.Err() == nil {
			p.report(err.Error())
		}
		select {
		case <-p.life.Done():
		case <-time.After(retryPause):
		}
	}
}

func (p *plugin) report(trouble string) {
	if was := p.trouble.Swap(&trouble); *was != trouble && trouble != "" {
		p.log.Warn("changes wait, since they cannot be published", "reason", trouble)
	}
}

func (p *plugin) connectAndPublish() error {
	// A connection that reconnected by itself could publish an entry after losing the one before it.
	conn, err := nats.Connect(p.url.Get(), nats.NoReconnect(), nats.Name("troupe"))
	if err != nil {
		return fmt.Errorf("cannot connect to capture-nats-url: %w", withoutURL(err))
	}
	defer conn.Close()
	stream, err := jetstream.New(conn)
	for out := (publisher{stream, p.subject.Get(), int(conn.MaxPayload())}); err == nil; {
		err = p.publishBatch(out)
	}
	return err
}

func (p *plugin) publishBatch(out publisher) error {
	entries, err := p.read()
	if err == nil {
		err = out.publish(p.life, entries)
	}
	if err != nil {
		return err
	}
	p.report("")
	p.published.Add(int64(len(entries)))
	if p.feed.Acknowledge(p.life, entries) != nil {
		time.Sleep(retryPause / 10) // The entries come again, here or on their slot's new master.
	}
	return nil
}

// read waits for entries. With a connection and nothing to publish, an earlier trouble is over.
// The connection alone would not show that, since the server may still refuse what waits.
func (p *plugin) read() ([]plugins.FeedEntry, error) {
	if *p.trouble.Load() != "" {
		ctx, cancel := context.WithTimeout(p.life, retryPause)
		defer cancel()
		if entries, err := p.feed.Read(ctx, batchEntries); !errors.Is(err, context.DeadlineExceeded) {
			return entries, err
		}
		p.report("")
	}
	return p.feed.Read(p.life, batchEntries)
}

// withoutURL keeps a password out of the log.
func withoutURL(err error) error {
	if parsing, ok := errors.AsType[*url.Error](err); ok {
		return parsing.Err
	}
	return err
}
