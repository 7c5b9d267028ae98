package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABuildIsNamedByWhatGoRecorded(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"}
	modified := debug.BuildSetting{Key: "vcs.modified", Value: "true"}
	own := func(version string, settings ...debug.BuildSetting) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Path: Module, Version: version}, Settings: settings}
	}
	outside := func(replacement *debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{
			Main: debug.Module{Path: "example.com/outside", Version: "v9.0.0"}, Settings: []debug.BuildSetting{revision},
			Deps: []*debug.Module{{Path: "example.com/other", Version: "v8.0.0"}, {Path: Module, Version: "v0.2.1", Replace: replacement}},
		}
	}
	assert.Equal(t, "0123456789ab", recorded(own("v0.2.1", revision)))
	assert.Equal(t, "0123456789ab-dirty", recorded(own("(devel)", revision, modified)))
	assert.Equal(t, "v0.2.1", recorded(own("v0.2.1")))
	assert.Equal(t, "v0.2.1", recorded(outside(nil)))
	assert.Empty(t, recorded(outside(&debug.Module{Path: "../troupe", Version: "(devel)"})))
	assert.Empty(t, recorded(own("(devel)")))
	assert.Empty(t, recorded(nil))
}
