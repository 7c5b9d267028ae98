package session

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

type settings struct {
	maxBulk, queryLimit, maxClients, timeout, keepAlive *setting.Int
	importMode, protectedMode                           *setting.Bool
	outputLimits                                        *outputLimits
	clientsLimit                                        *sizeOrShare
}

func newSettings() settings {
	limits := &outputLimits{}
	limits.value.Store(&[clients.Master]OutputLimit{
		clients.Replica: {256 << 20, 64 << 20, time.Minute},
		clients.PubSub:  {32 << 20, 8 << 20, time.Minute},
	})
	return settings{
		importMode:    setting.NewBool(false),
		maxBulk:       setting.NewBytes(resp.DefaultMaxBulk, 1<<20, math.MaxInt64),
		queryLimit:    setting.NewBytes(1<<30, 1<<20, math.MaxInt64),
		maxClients:    setting.NewInt(10000, 1, math.MaxInt32),
		timeout:       setting.NewInt(0, 0, math.MaxInt32),
		keepAlive:     setting.NewInt(300, 0, math.MaxInt32),
		protectedMode: setting.NewBool(true),
		outputLimits:  limits,
		clientsLimit:  new(sizeOrShare),
	}
}

func (v *Server) keys() []setting.Key {
	s := v.settings
	return []setting.Key{
		{Name: "proto-max-bulk-len", Value: s.maxBulk, Doc: "The longest argument of a request, and the longest string."},
		{Name: "client-query-buffer-limit", Value: s.queryLimit,
			Doc: "A client is closed when its unfinished requests and queued transaction outgrow this."},
		{Name: "client-output-buffer-limit", Value: s.outputLimits, Multi: true,
			Doc: "For each of normal, replica and pubsub: the unsent bytes that close a client at once, those that do after some seconds, and the seconds."},
		{Name: "maxmemory-clients", Value: s.clientsLimit, Apply: func() error { v.evictClients(); return nil },
			Doc: "The most memory that all clients' buffers may take before the largest clients are closed: bytes, a percentage of maxmemory, or 0 for no limit."},
		{Name: "maxclients", Value: s.maxClients, Apply: v.checkMaxClients,
			Doc: "The most clients that may be connected. It is lowered to fit the limit on open files."},
		{Name: "timeout", Value: s.timeout, Doc: "Seconds after which an idle client is closed; 0 for never."},
		{Name: "tcp-keepalive", Value: s.keepAlive, Doc: "Seconds between probes of an idle connection; 0 for none."},
		{Name: "import-mode", Value: s.importMode, Apply: v.applyImportMode,
			Doc: "Neither expire nor evict keys in the background, while a tool copies another server here with CLIENT IMPORT-SOURCE."},
		{Name: "protected-mode", Value: s.protectedMode,
			Doc: "Refuses clients from other machines while the default user has no password."},
	}
}

// sizeOrShare is a number of bytes, or a percentage such as 10%, which it keeps as a negative number.
type sizeOrShare struct{ value atomic.Int64 }

// of returns the bytes, given those that a percentage refers to.
func (v *sizeOrShare) of(whole int64) int64 {
	n := v.value.Load()
	if n < 0 {
		return whole / 100 * -n
	}
	return n
}

func (v *sizeOrShare) String() string {
	n := v.value.Load()
	if n < 0 {
		return fmt.Sprintf("%d%%", -n)
	}
	return strconv.FormatInt(n, 10)
}

func (v *sizeOrShare) Set(text string) error {
	n, err := setting.ParseBytes(text)
	if digits, isShare := strings.CutSuffix(text, "%"); isShare {
		var percent uint64
		if percent, err = strconv.ParseUint(digits, 10, 63); percent > 100 {
			return errors.New("percentage argument must be less or equal to 100")
		}
		n = -int64(percent)
	}
	if err != nil {
		return errors.New("argument must be a memory or percent value")
	}
	v.value.Store(n)
	return nil
}

// OutputLimit is one class of client-output-buffer-limit. Zero means no limit.
type OutputLimit struct {
	Hard, Soft int64
	SoftFor    time.Duration
}

// Allows reports whether size unsent bytes are within the limit. It keeps in
// overSince the time at which they outgrew the soft limit.
func (l OutputLimit) Allows(size int64, overSince *time.Time) bool {
	switch {
	case l.Hard > 0 && size >= l.Hard:
		return false
	case l.Soft == 0 || size < l.Soft:
		*overSince = time.Time{}
	case overSince.IsZero():
		*overSince = time.Now()
	default:
		return time.Since(*overSince) <= l.SoftFor
	}
	return true
}

type outputLimits struct {
	value atomic.Pointer[[clients.Master]OutputLimit]
}

func (o *outputLimits) get() *[clients.Master]OutputLimit { return o.value.Load() }

func (o *outputLimits) String() string {
	var classes []string
	for kind, name := range []string{"normal", "slave", "pubsub"} {
		limit := o.get()[kind]
		classes = append(classes, fmt.Sprintf("%s %d %d %d", name, limit.Hard, limit.Soft, limit.SoftFor/time.Second))
	}
	return strings.Join(classes, " ")
}

// Set changes the classes that text names, and leaves the others.
func (o *outputLimits) Set(text string) error {
	limits, words := *o.get(), strings.Fields(text)
	if len(words)%4 != 0 {
		return errors.New("Wrong number of arguments in buffer limit configuration.")
	}
	for ; len(words) > 0; words = words[4:] {
		kind, ok := parseKind(words[0])
		if !ok || kind == clients.Master {
			return errors.New("Invalid client class specified in buffer limit configuration.")
		}
		hard, hardErr := setting.ParseBytes(words[1])
		soft, softErr := setting.ParseBytes(words[2])
		seconds, secondsErr := strconv.ParseUint(words[3], 10, 31)
		if errors.Join(hardErr, softErr, secondsErr) != nil || hard < 0 || soft < 0 {
			return errors.New("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
		}
		limits[kind] = OutputLimit{hard, soft, time.Duration(seconds) * time.Second}
	}
	o.value.Store(&limits)
	return nil
}
