// Package version says which Troupe a program is. It imports nothing of the node, so that tools can use it.
package version

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
)

// Release is always three numbers, since programs compare it.
const Release = "0.2.0"

// Module is the path of Troupe's module.
const Module = "github.com/troupekv/troupe"

// stamp is set by the Makefile, because Go records no commit in a linked work tree.
var stamp string

// Build tells builds of one release apart. It is the commit, with "-dirty" if files
// differed from it, or else the module's version, or else "unknown".
func Build() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(stamp, recorded(info), "unknown")
}

// Line is what a program prints for --version.
func Line() string { return fmt.Sprintf("Troupe %s (build %s)", Release, Build()) }

func recorded(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	if info.Main.Path == Module {
		return cmp.Or(commit(info.Settings), moduleVersion(&info.Main))
	}
	// The commit of a node with plugins of its own is not one of Troupe's.
	for _, dependency := range info.Deps {
		if dependency.Path == Module {
			return moduleVersion(cmp.Or(dependency.Replace, dependency))
		}
	}
	return ""
}

func commit(settings []debug.BuildSetting) string {
	i := slices.IndexFunc(settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" })
	if i < 0 {
		return ""
	}
	short := fmt.Sprintf("%.12s", settings[i].Value)
	if slices.Contains(settings, debug.BuildSetting{Key: "vcs.modified", Value: "true"}) {
		return short + "-dirty"
	}
	return short
}

func moduleVersion(module *debug.Module) string {
	if module.Version == "(devel)" {
		return ""
	}
	return module.Version
}
