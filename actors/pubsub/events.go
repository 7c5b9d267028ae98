package pubsub

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
)

const (
	// eventLetters gives each letter of notify-keyspace-events its bit. A stands for the first ten.
	eventLetters = "g$lshzxetdnKEm"
	allClasses   = 1<<10 - 1
)

// events is the state of keyspace notifications.
type events struct {
	wanted eventSet
	// unhook is set while commands report events, which costs them a little.
	unhook func()
}

type eventSet struct{ bits atomic.Uint32 }

func (s *eventSet) has(letter byte) bool {
	bit := strings.IndexByte(eventLetters, letter)
	return bit >= 0 && s.bits.Load()&(1<<bit) != 0
}

func (s *eventSet) Set(text string) error {
	var bits uint32
	for _, letter := range text {
		switch bit := strings.IndexRune(eventLetters, letter); {
		case letter == 'A':
			bits |= allClasses
		case bit < 0:
			return errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
		default:
			bits |= 1 << bit
		}
	}
	s.bits.Store(bits)
	return nil
}

func (s *eventSet) String() string {
	var text []byte
	bits := s.bits.Load()
	if bits&allClasses == allClasses {
		text, bits = append(text, 'A'), bits&^allClasses
	}
	for bit := range len(eventLetters) {
		if bits&(1<<bit) != 0 {
			text = append(text, eventLetters[bit])
		}
	}
	return string(text)
}

// followEvents hooks or unhooks the hub as the setting asks. It never fails.
func (h *Hub) followEvents() error {
	e := &h.events
	calls.Listen(&h.data.Exec.Hooks.KeyEvent, h.announce, e.wanted.has('K') || e.wanted.has('E'), &e.unhook)
	return nil
}

func (h *Hub) announce(r *exec.Runner, event exec.KeyEvent) {
	wanted := &h.events.wanted
	if !wanted.has(byte(event.Class)) {
		return
	}
	if wanted.has('K') {
		h.deliverAfterCommit(r, append(channelPrefix("__keyspace@", event.Database), event.Key...), []byte(event.Name), false)
	}
	if wanted.has('E') {
		h.deliverAfterCommit(r, append(channelPrefix("__keyevent@", event.Database), event.Name...), event.Key, false)
	}
}

func channelPrefix(kind string, database int) []byte {
	return append(strconv.AppendInt(append(make([]byte, 0, 64), kind...), int64(database), 10), "__:"...)
}
