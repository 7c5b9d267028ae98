package node

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/node/version"
	"github.com/troupekv/troupe/actors/session"
	"github.com/troupekv/troupe/plugins"
)

// sectionOrder is Redis's. Plugins' own sections follow.
const sectionOrder = "Server Clients Memory Persistence Stats Replication CPU Modules Commandstats Errorstats Latencystats Cluster Keyspace"

func (n *Node) infoCommand() plugins.Command {
	return plugins.Command{
		Name: "info", Syntax: "[section [section ...]]", Arity: -1, Run: n.info,
		Flags: plugins.Loading | plugins.Stale, Categories: plugins.CategoryDangerous,
		Tips:    []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"},
		Summary: "Reports the node's state and counters.",
	}
}

func (n *Node) info(c plugins.Call) error {
	titles, fields := strings.Fields(sectionOrder), map[string]*strings.Builder{}
	oneLine := strings.NewReplacer("\r", " ", "\n", " ")
	for _, section := range n.wantedSections(c.Args()[1:]) {
		if !slices.Contains(titles, section.Name) {
			titles = append(titles, section.Name)
		}
		if fields[section.Name] == nil {
			fields[section.Name] = &strings.Builder{}
		}
		section.Fields(func(name, value string) {
			fields[section.Name].WriteString(oneLine.Replace(name+":"+value) + "\r\n")
		})
	}
	var sections []string
	for _, title := range titles {
		if text := fields[title]; text != nil {
			sections = append(sections, "# "+title+"\r\n"+text.String())
		}
	}
	c.Reply().Verbatim("txt", strings.Join(sections, "\r\n"))
	return nil
}

// wantedSections returns what all parts add to the sections that INFO's arguments ask for.
func (n *Node) wantedSections(asked [][]byte) (sections []plugins.InfoSection) {
	for _, p := range n.parts {
		sections = append(sections, p.manifest.Info...)
	}
	return slices.DeleteFunc(sections, func(section plugins.InfoSection) bool { return !isWanted(section.Name, asked) })
}

func isWanted(section string, asked [][]byte) bool {
	byDefault := section != "Commandstats" && section != "Latencystats"
	return len(asked) == 0 && byDefault || slices.ContainsFunc(asked, func(name []byte) bool {
		return plugins.Is(name, section) || plugins.Is(name, "all") || plugins.Is(name, "everything") ||
			plugins.Is(name, "default") && byDefault
	})
}

func (n *Node) infoSections() []plugins.InfoSection {
	return []plugins.InfoSection{
		{Name: "Server", Fields: n.serverFields},
		{Name: "Cluster", Fields: n.clusterFields},
		{Name: "Keyspace", Fields: n.keyspaceFields},
	}
}

func (n *Node) clusterFields(add func(name, value string)) {
	if n.isStandalone() {
		add("cluster_enabled", "0")
	} else {
		add("cluster_enabled", "1")
	}
	if n.runsItself() {
		activity := n.control.Activity()
		add("cluster_shards_wanted", n.clusterSettings.Shards.String())
		add("cluster_replicas_wanted", n.clusterSettings.Replicas.String())
		add("cluster_doing", activity.Doing)
		add("cluster_waiting_for", activity.Waits)
	}
}

func (n *Node) keyspaceFields(add func(name, value string)) {
	counts, _ := n.data.Slots.CountShown()
	for _, c := range counts {
		ttl := min(c.Volatile, 1) * n.memory.AverageTTL(c.Database)
		line := fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", c.Keys, c.Volatile, ttl)
		if c.Timed > 0 { // Some programs expect just three parts, which is all that Redis 7.2 has.
			line += fmt.Sprint(",keys_with_volatile_items=", c.Timed)
		}
		add("db"+strconv.Itoa(c.Database), line)
	}
}

func (n *Node) serverFields(add func(name, value string)) {
	uptime := time.Since(n.started)
	executable, _ := os.Executable() // Unknown is empty.
	add("redis_version", session.RedisVersion)
	add("troupe_version", Version)
	add("troupe_build", version.Build())
	add("redis_mode", n.data.View().Mode())
	add("os", runtime.GOOS+" "+runtime.GOARCH)
	add("arch_bits", strconv.Itoa(strconv.IntSize))
	add("go_version", runtime.Version())
	add("process_id", strconv.Itoa(os.Getpid()))
	add("run_id", n.runID)
	add("tcp_port", n.settings.port.String())
	add("cluster_transport", n.transportName())
	add("server_time_usec", strconv.FormatInt(time.Now().UnixMicro(), 10))
	add("uptime_in_seconds", strconv.Itoa(int(uptime/time.Second)))
	add("uptime_in_days", strconv.Itoa(int(uptime/(24*time.Hour))))
	add("executable", executable)
	add("config_file", n.config.File())
}
