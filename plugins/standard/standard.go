// Package standard is the set of plugins that the default node runs.
package standard

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/bitmaps"
	"github.com/troupekv/troupe/plugins/capture"
	"github.com/troupekv/troupe/plugins/dashboard"
	"github.com/troupekv/troupe/plugins/durable/actorhost"
	"github.com/troupekv/troupe/plugins/geo"
	"github.com/troupekv/troupe/plugins/hashes"
	"github.com/troupekv/troupe/plugins/hyperloglog"
	"github.com/troupekv/troupe/plugins/index"
	"github.com/troupekv/troupe/plugins/jobs"
	"github.com/troupekv/troupe/plugins/keys"
	"github.com/troupekv/troupe/plugins/lists"
	"github.com/troupekv/troupe/plugins/lua"
	"github.com/troupekv/troupe/plugins/metrics"
	"github.com/troupekv/troupe/plugins/rebalance"
	"github.com/troupekv/troupe/plugins/sets"
	"github.com/troupekv/troupe/plugins/sortedsets"
	"github.com/troupekv/troupe/plugins/sorting"
	"github.com/troupekv/troupe/plugins/streams"
	"github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/plugins/throttle"
)

// Plugins returns new instances of the standard plugins, followed by more, for one node.
func Plugins(more ...plugins.Plugin) []plugins.Plugin {
	return append([]plugins.Plugin{
		strings.New(),
		keys.New(),
		hashes.New(),
		lists.New(),
		sets.New(),
		sortedsets.New(),
		streams.New(),
		bitmaps.New(),
		hyperloglog.New(),
		geo.New(),
		sorting.New(),
		lua.New(),
		throttle.New(),
		actorhost.New(),
		jobs.New(),
		index.New(),
		capture.New(),
		rebalance.New(),
		metrics.New(),
		dashboard.New(),
	}, more...)
}
