package testcluster

import (
	"maps"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/standard"
)

func (n *Node) newPlugins() []plugins.Plugin {
	set, options := standard.Plugins(), n.cluster.options
	if options.Plugins != nil {
		set = append(set, options.Plugins()...)
	}
	if options.NodePlugins != nil {
		set = append(set, options.NodePlugins(n.index)...)
	}
	return set
}

func (n *Node) newConfig() map[string]string {
	config := maps.Clone(n.cluster.options.Config)
	if own := n.cluster.options.NodeConfig; own != nil {
		maps.Copy(config, own(n.index))
	}
	if _, given := config["masterauth"]; !given && config["requirepass"] != "" {
		config["masterauth"] = config["requirepass"]
	}
	return config
}

// setting returns what the node was last started with.
func (n *Node) setting(key string) string {
	if config := n.config.Load(); config != nil {
		return (*config)[key]
	}
	return ""
}

func (n *Node) args(config map[string]string) []string {
	args := []string{"--dir", n.dir}
	for key, value := range config {
		args = append(args, "--"+key, value)
	}
	return args
}
