package command

import (
	"fmt"
	"sync/atomic"

	"github.com/troupekv/troupe/plugins"
)

// maxInstalled is how many names Install takes in a node's run. Each keeps its ID, and so its statistics.
const maxInstalled = 256

// installed holds the commands that come and go while the node runs.
type installed struct {
	table atomic.Pointer[Table]
	byID  [maxInstalled]atomic.Pointer[Spec]
}

func (in *installed) find(name []byte) *Spec {
	if late := in.table.Load(); late != nil {
		return named(late.buckets[late.bucket(name)], name)
	}
	return nil
}

// Install returns the step that replaces all installed commands with those of some plugins,
// or an error if it cannot. Neither may run beside another of the two. prepare may change each spec.
func (t *Table) Install(manifests []*plugins.Manifest, prepare func(*Spec)) (commit func(), err error) {
	late := new(Table)
	for _, manifest := range manifests {
		if err := late.Add(manifest); err != nil {
			return nil, err
		}
	}
	ids, used := map[string]int{}, 0
	for ; used < maxInstalled && t.installed.byID[used].Load() != nil; used++ {
		ids[t.installed.byID[used].Load().FullName] = used
	}
	for _, spec := range late.all {
		if fixed := t.Find([]byte(spec.FullName)); fixed != nil && !fixed.Installed {
			return nil, fmt.Errorf("command %s is already declared by plugin %s", spec.FullName, fixed.Plugin)
		}
		id, known := ids[spec.FullName]
		if !known {
			id, used = used, used+1
		}
		if used > maxInstalled {
			return nil, fmt.Errorf("a node takes %d names of commands from sandboxed plugins until it restarts", maxInstalled)
		}
		spec.ID, spec.Installed = t.fixedIDs()+id, true
	}
	return func() {
		for _, spec := range late.all {
			prepare(spec)
			t.installed.byID[spec.ID-t.fixedIDs()].Store(spec)
		}
		t.installed.table.Store(late)
	}, nil
}
