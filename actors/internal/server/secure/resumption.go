package secure

import (
	"crypto/tls"
	"encoding/binary"
	"time"
)

// allowResumption has config issue tickets that last for tls-session-cache-timeout. keys
// encrypts them. A resumed session's certificate is checked again, by the present authorities.
func (t *TLS) allowResumption(config, keys *tls.Config) {
	config.SessionTicketsDisabled = false
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		session.Extra = [][]byte{binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli()))}
		return keys.EncryptTicket(state, session)
	}
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		session, err := keys.DecryptTicket(ticket, state)
		if session == nil {
			return nil, err
		}
		issued := time.UnixMilli(int64(binary.BigEndian.Uint64(session.Extra[0])))
		if time.Since(issued) >= time.Duration(t.sessionSeconds.Get())*time.Second {
			return nil, nil
		}
		return session, nil
	}
}
