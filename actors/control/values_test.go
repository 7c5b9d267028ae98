package control

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAnnouncedIPMustFitInAFieldOfNodesConf(t *testing.T) {
	for _, text := range []string{"", "10.0.0.1", "2001:db8::1", "fe80::1%eth0", "fe80::1%br_0.1", "a.example"} {
		assert.NoError(t, NewSettings().AnnounceIP.Set(text), text)
	}
	for _, text := range []string{"a b", "fe80::1%eth0 fe80::2", "fe80::1%eth0,fe80::2", "fe80::1%eth0@7", "fe80::1%eth0\n"} {
		assert.Error(t, NewSettings().AnnounceIP.Set(text), text)
	}
}

func TestASeedNeedsAPortThatCanBeDialled(t *testing.T) {
	assert.NoError(t, NewSettings().Seeds.Set("a.example:1 [::1]:65535"))
	for _, text := range []string{"a.example", ":1", "a.example:0", "a.example:65536", "a.example:+1"} {
		assert.Error(t, NewSettings().Seeds.Set(text), text)
	}
}
