package feed_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

type reader struct{ feed plugins.Feed }

func (*reader) Manifest() plugins.Manifest { return plugins.Manifest{Name: "reader"} }

func (r *reader) Start(host plugins.Host) (err error) {
	r.feed, err = host.Changes().Feed("test")
	return err
}

func TestNewWritesFollowALogWhoseNameIsAhead(t *testing.T) {
	for name, ahead := range map[string]func(log string) string{
		"from a node with a fast clock":    func(log string) string { return log[:len(log)-14] + "7f000000000000" },
		"from a cluster with later epochs": func(log string) string { return log[:len(log)-27] + "000000ffff00-00000000000001" },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r := new(reader)
			node := testcluster.Start(t, testcluster.Options{Plugins: func() []plugins.Plugin { return []plugins.Plugin{r} }}).Nodes()[0]
			_, err := node.Do("SET", "{k}first", strings.Repeat("fills a log", 30_000))
			require.NoError(t, err)
			entries, err := r.feed.Read(ctx, 1)
			require.NoError(t, err)
			_, err = node.Do("RENAME", entries[0].Log, ahead(entries[0].Log))
			require.NoError(t, err)
			_, err = node.Do("SET", "{k}second", "v")
			require.NoError(t, err)

			var keys []string
			for len(keys) < 2 {
				entries, err := r.feed.Read(ctx, 100)
				require.NoError(t, err)
				require.NoError(t, r.feed.Acknowledge(ctx, entries))
				for _, entry := range entries {
					if entry.Command[0] == "SET" {
						keys = append(keys, entry.Command[1])
					}
				}
			}
			require.Equal(t, []string{"{k}first", "{k}second"}, keys)
		})
	}
}
