package lua

import (
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const (
	// maxEvictable is how many scripts are kept of those that only EVAL has seen.
	maxEvictable = 500
	// scriptOverhead is about what the smallest compiled script takes.
	scriptOverhead = 4 << 10

	errCacheFull plugins.Error = "ERR The script cache is full: use SCRIPT FLUSH, or raise lua-max-cache"
)

type digest [sha1.Size]byte

func parseDigest(text []byte) (id digest, ok bool) {
	if len(text) != hex.EncodedLen(len(id)) {
		return id, false
	}
	_, err := hex.Decode(id[:], text)
	return id, err == nil
}

// script is a compiled EVAL script.
type script struct {
	id      digest
	name    string // the id in hexadecimal
	source  string
	flags   scriptFlags
	chunk   *vm.Chunk
	lastUse atomic.Int64
}

func compileScript(id digest, source []byte) (*script, error) {
	flags, code, err := parseScript(source)
	if err != nil {
		return nil, err
	}
	chunk, err := vm.Compile(string(code), "user_script")
	if err != nil {
		return nil, plugins.Errorf("ERR Error compiling script (new function): %v", err)
	}
	return &script{id: id, name: hex.EncodeToString(id[:]), source: string(source), flags: flags, chunk: chunk}, nil
}

func (s *script) size() int64 { return int64(len(s.source) + scriptOverhead) }

// scriptCache holds scripts by digest. Those of SCRIPT LOAD stay until a
// flush; of the others, the least recently used make room.
type scriptCache struct {
	mu        sync.RWMutex
	scripts   map[digest]*script
	evictable []*script
	size      int64

	clock   atomic.Int64
	evicted atomic.Int64
}

func (c *scriptCache) get(id digest) *script {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.scripts[id]
}

// compiled returns the script with a source: the cached one, or else a new one that it does not add.
func (c *scriptCache) compiled(source []byte) (s *script, cached bool, err error) {
	id := sha1.Sum(source)
	if s = c.get(id); s != nil {
		return s, true, nil
	}
	s, err = compileScript(id, source)
	return s, false, err
}

// named returns the script with a digest in hexadecimal, or nil.
func (c *scriptCache) named(name []byte) *script {
	if id, ok := parseDigest(name); ok {
		return c.get(id)
	}
	return nil
}

func (c *scriptCache) touch(s *script) {
	if s.lastUse.Load() != c.clock.Load() || s.lastUse.Load() == 0 {
		s.lastUse.Store(c.clock.Add(1))
	}
}

// add caches a script, for good if pin is set, and reports whether it fitted.
func (c *scriptCache) add(s *script, pin bool, limit int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.scripts[s.id]; cached != nil {
		if pin {
			c.dropFromEvictable(cached)
		}
		return true
	}
	for len(c.evictable) > 0 && (c.size+s.size() > limit || !pin && len(c.evictable) >= maxEvictable) {
		c.evictOne()
	}
	if c.size+s.size() > limit {
		return false
	}
	if c.scripts == nil {
		c.scripts = map[digest]*script{}
	}
	c.scripts[s.id] = s
	c.size += s.size()
	c.touch(s)
	if !pin {
		c.evictable = append(c.evictable, s)
	}
	return true
}

func (c *scriptCache) dropFromEvictable(s *script) {
	c.evictable = slices.DeleteFunc(c.evictable, func(other *script) bool { return other == s })
}

func (c *scriptCache) evictOne() {
	victim := slices.MinFunc(c.evictable, func(a, b *script) int { return cmp.Compare(a.lastUse.Load(), b.lastUse.Load()) })
	c.dropFromEvictable(victim)
	delete(c.scripts, victim.id)
	c.size -= victim.size()
	c.evicted.Add(1)
}

func (c *scriptCache) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts, c.evictable, c.size = nil, nil, 0
}

func (c *scriptCache) usage() (count int, size int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.scripts), c.size
}
