package plugins

import "sync"

// Connection is a Client that is connected, unlike a plugin or a master whose commands are replayed.
type Connection interface {
	Client
	// OnEnd has fn called when the client leaves or sends RESET. Only the client's own commands may call it.
	OnEnd(fn func())
}

// PerConnection holds a state for each connection that has needed one. The zero value is ready to use.
type PerConnection[S any] struct {
	// End, if set, gets each state when its client leaves or sends RESET. It runs outside any slot's turn.
	End func(*S)

	states sync.Map // of *S, by the client's id
}

// Of returns the state of the call's client, at first the zero S. It is nil unless that is a Connection.
func (p *PerConnection[S]) Of(c Call) *S {
	connection, ok := c.Client().(Connection)
	if !ok {
		return nil
	}
	if state, found := p.states.Load(connection.ID()); found {
		return state.(*S)
	}
	state := new(S)
	p.states.Store(connection.ID(), state)
	connection.OnEnd(func() {
		if p.states.Delete(connection.ID()); p.End != nil {
			p.End(state)
		}
	})
	return state
}
