package session

// HoldSupervisor keeps the sessions' supervisor from handling anything until release is called.
func (v *Server) HoldSupervisor() (release func()) {
	v.mailbox.Claim()
	return v.mailbox.Release
}
