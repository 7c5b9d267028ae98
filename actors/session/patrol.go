package session

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/server/clients"
)

// patrol closes the clients that have been idle, or over their soft output limit, for too long.
// It also has idle sessions let go of memory, and catches up with a lowered maxmemory.
func (v *Server) patrol() {
	timeout := time.Duration(v.settings.timeout.Get()) * time.Second
	for _, s := range v.Sessions() {
		s.checkLimits(timeout)
		s.restIfIdle()
	}
	v.evictClients()
}

func (s *Session) restIfIdle() {
	info := s.Info()
	if info.Kind != clients.Master && !info.Active.Equal(s.restedAfter) && time.Since(info.Active) > time.Second && s.mailbox.TryRun(idle{}) {
		s.restedAfter = info.Active
	}
}

func (s *Session) checkLimits(timeout time.Duration) {
	if timeout > 0 && s.mayTimeOut() && time.Since(s.Info().Active) > timeout {
		s.server.log.Debug("closing a client", "id", s.id, "reason", "idle for longer than the timeout")
		s.Kill()
	}
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.overSoftSince.IsZero() && !s.withinLimit(o.size(), false) {
		s.overflow()
	}
}
