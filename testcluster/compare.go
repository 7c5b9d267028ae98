package testcluster

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/troupekv/troupe/plugins/health"
)

// These bound what the comparison adds to a test. Beyond them it is skipped.
const (
	comparePatience   = 2 * time.Second
	mostComparedKeys  = 50_000
	mostComparedBytes = 64 << 20
)

// errMoved asks for another try. A master's stream has pings even while writes are paused.
var errMoved = errors.New("the replication offset keeps moving")

// A fault is proof that a copy is wrong. Any other error means only that it could not be compared.
type fault struct{ error }

// compareCopies fails the test if a replica, or a reload of a master's files, differs from the master.
func (c *Cluster) compareCopies() {
	nodes := c.Nodes()
	if c.options.SkipComparison || !c.formed || c.t.Failed() || len(nodes) == 1 && !nodes[0].persists() {
		return
	}
	probes := make([]*probe, len(nodes))
	errs := concurrently(nodes, func(i int, n *Node) (err error) {
		probes[i], err = n.probe()
		return err
	})
	for i, err := range errs {
		c.conclude("node "+nodes[i].addr, err)
	}
	probes = slices.DeleteFunc(probes, func(p *probe) bool { return p == nil })
	var comparing sync.WaitGroup
	for _, p := range probes {
		defer p.close()
		if p.info["role"] == "master" {
			comparing.Go(func() { c.compareShard(p, slices.DeleteFunc(slices.Clone(probes), p.isNotFollowedBy)) })
		} else if !slices.ContainsFunc(probes, func(master *probe) bool { return !master.isNotFollowedBy(p) }) {
			c.conclude("replica "+p.node.addr, errors.New("its master cannot be asked"))
		}
	}
	comparing.Wait()
}

func (c *Cluster) conclude(subject string, err error) {
	if _, wrong := errors.AsType[fault](err); wrong {
		c.t.Errorf("testcluster: %s %v\nA plugin may replicate or save wrongly. Options.SkipComparison turns this check off.", subject, err)
	} else if err != nil {
		c.note(fmt.Sprintf("testcluster: %s was not compared: %v", subject, err))
	}
}

// notesFor logs only for a real test. A benchmark would print every note, and an example's stand-in may have no log.
func notesFor(t testing.TB) func(string) {
	if test, ok := t.(*testing.T); ok {
		return func(note string) { test.Log(note) }
	}
	return func(string) {}
}

func (c *Cluster) compareShard(master *probe, replicas []*probe) {
	hasFiles := master.node.persists() || master.info["aof_enabled"] == "1"
	if len(replicas) == 0 && !hasFiles {
		return
	}
	bytes, _ := strconv.Atoi(master.info["used_memory_dataset"])
	err := errors.New("it holds too much data")
	if health.KeysIn(master.info) <= mostComparedKeys && bytes <= mostComparedBytes {
		// Expiry, plugins and forgotten clients may still write.
		_, err = master.Do("CLIENT", "PAUSE", patience.Milliseconds(), "WRITE")
		defer master.Do("CLIENT", "UNPAUSE") //nolint:errcheck // The node is about to stop.
	}
	if err != nil {
		c.conclude("master "+master.node.addr, err)
		return
	}
	for _, replica := range replicas {
		c.conclude("replica "+replica.node.addr, untilStill(func() error { return master.compareReplica(replica) }))
	}
	if hasFiles {
		c.conclude("a reload of the files of "+master.node.addr, untilStill(master.compareFiles))
	}
}

func untilStill(compare func() error) (err error) {
	for range 3 {
		if err = compare(); !errors.Is(err, errMoved) {
			break
		}
	}
	return err
}

func (p *probe) isNotFollowedBy(replica *probe) bool {
	return p.info["role"] != "master" || replica.info["role"] == "master" || replica.info["master_replid"] != p.info["master_replid"]
}

func (p *probe) compareReplica(replica *probe) error {
	var at position
	err := awaitWithin(p.patience, func() (err error) {
		if at, err = p.position(); err != nil {
			return final{err}
		}
		reached, err := replica.position()
		if err != nil {
			return final{err}
		}
		if reached != at {
			return errors.New("it does not catch up with its master")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.compare(replica, at)
}

// compare takes the master and a copy that have both reached a position.
func (p *probe) compare(other *probe, at position) error {
	// DEBUG may be off, and equal data may have unequal digests, so only a match is believed.
	if digest, err := p.text("DEBUG", "DIGEST"); err == nil {
		if theirs, _ := other.text("DEBUG", "DIGEST"); theirs == digest {
			return nil
		}
	}
	var snapshots [3][]byte
	// The master goes twice, which shows the values that are never saved alike.
	for i, source := range []*probe{p, other, p} {
		var err error
		if snapshots[i], err = source.snapshot(); err != nil {
			return err
		}
	}
	owns, err := p.ownedSlots()
	if err != nil {
		return err
	}
	for _, source := range []*probe{p, other} {
		if now, err := source.position(); err != nil {
			return err
		} else if now.offset != at.offset || now.history != at.history && !source.node.scratch {
			return errMoved
		}
	}
	var held [3]contents
	now := time.Now().Add(p.node.cluster.clockAhead()).UnixMilli()
	for i, snapshot := range snapshots {
		if held[i], err = readContents(snapshot, now, owns); err != nil {
			return err
		}
	}
	if found := differences(held[0], held[1], held[2]); found != "" {
		return fault{fmt.Errorf("differs from master %s:%s", p.node.addr, found)}
	}
	return nil
}
