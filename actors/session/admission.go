package session

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"time"
)

const (
	deniedReply = "-DENIED This node is in protected mode: its default user has no password, so it accepts " +
		"connections only from this machine. Set a password with requirepass or ACL SETUSER, or, if the network " +
		"is trusted, turn the mode off with CONFIG SET protected-mode no or --protected-mode no.\r\n"
	fullReply = "-ERR max number of clients reached\r\n"

	// replicaOpening is how a Troupe replica's first request begins.
	replicaOpening = "*3\r\n$9\r\nREPLHELLO\r\n"
	// openingTime is how long a connection beyond maxclients has to send that.
	openingTime = 200 * time.Millisecond
	refusalTime = time.Second
)

// admit counts a new session in, or answers why not. early is what it had to read to decide.
func (v *Server) admit(s *Session) (early []byte, ok bool) {
	if !s.IsLocal() && v.settings.protectedMode.Get() && v.Authenticator.Open() {
		v.refuse(s.conn, deniedReply)
		return nil, false
	}
	if v.takeSeat(0) {
		return nil, true
	}
	// Clients must not keep a replica from its master. Its last link may not have closed yet.
	view := v.data.View()
	if spare := 2 * len(view.Replicas(view.Myself().ID)); spare > 0 && opensAsReplica(s.conn) && v.takeSeat(spare) {
		return []byte(replicaOpening), true
	}
	v.RefuseAsFull(s.conn)
	return nil, false
}

func (v *Server) takeSeat(spare int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.admitted >= v.settings.maxClients.Get()+int64(spare) {
		return false
	}
	v.admitted++
	return true
}

func opensAsReplica(conn net.Conn) bool {
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // A closed connection fails its next read.
	_ = conn.SetDeadline(time.Now().Add(refusalTime))
	if secure, ok := conn.(*tls.Conn); ok && secure.Handshake() != nil {
		return false
	}
	_ = conn.SetDeadline(time.Now().Add(openingTime))
	opening := make([]byte, len(replicaOpening))
	n, _ := conn.Read(opening)
	return string(opening[:n]) == replicaOpening
}

// RefuseAsFull tells a new connection that there are too many clients.
func (v *Server) RefuseAsFull(conn net.Conn) { v.refuse(conn, fullReply) }

func (v *Server) refuse(conn net.Conn, reply string) {
	v.counters.rejected.Add(1)
	_ = conn.SetDeadline(time.Now().Add(refusalTime))
	_, _ = conn.Write([]byte(reply))
}

// FitClients keeps maxclients at most, from now on, and reports whether it had to lower it. It belongs to the start.
func (v *Server) FitClients(most int) (lowered bool) {
	v.mostClients = int64(most)
	return v.checkMaxClients() != nil && v.settings.maxClients.Set(strconv.Itoa(most)) == nil
}

func (v *Server) checkMaxClients() error {
	if v.mostClients > 0 && v.settings.maxClients.Get() > v.mostClients {
		return fmt.Errorf("The operating system is not able to handle the specified number of clients, try with %d", v.mostClients)
	}
	return nil
}
