package migration

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/plugins"
)

// An address is not an identity. Before a source sends a member its login, its users
// or a slot's data, the member signs a nonce with the key that it has told on the bus.

const maxNonce = 64

var (
	errUnheard    = errors.New("it has yet to be heard on the bus")
	errWrongProof = errors.New("the node at its address cannot prove that it is that member")
)

// PublicKey is what the bus must tell the other members.
func (m *Migration) PublicKey() cluster.PublicKey {
	return cluster.PublicKey(m.signer.Public().(ed25519.PublicKey))
}

func statement(id, nonce string) []byte { return fmt.Appendf(nil, "PROVEID %q %q", id, nonce) }

func (m *Migration) proveID(c plugins.Call) error {
	nonce := c.Args()[2]
	if len(nonce) > maxNonce {
		return fmt.Errorf("the nonce is longer than %d bytes", maxNonce)
	}
	c.Reply().Bulk(ed25519.Sign(m.signer, statement(m.Data.View().Myself().ID, string(nonce))))
	return nil
}

// dialMember returns a connection on which a member has proved its id. A Foreign one cannot, and is not asked.
func (m *Migration) dialMember(ctx context.Context, node *cluster.Node, timeout time.Duration) (*conn, error) {
	c, err := m.dial(ctx, m.PeerAddr(node), timeout)
	if err != nil || !protocol.TakesTokens(node) {
		return c, err
	}
	stop := c.closeWith(ctx)
	defer stop()
	if err := m.checkProof(ctx, c, node.ID, min(timeout, m.NodeTimeout())); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// checkProof waits for the bus, since the key of a member that has just started may still be on its way.
func (m *Migration) checkProof(ctx context.Context, c *conn, id string, patience time.Duration) (err error) {
	nonce := rand.Text()
	proof, refused := c.call("CLUSTER", "PROVEID", nonce)
	if refused != nil && !protocol.IsRefusal(refused) {
		return refused
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m.awaitView(ctx, func(view *cluster.View) bool {
		switch node := view.Node(id); {
		case node == nil || node.PublicKey == (cluster.PublicKey{}) && protocol.TakesTokens(node):
			err = errUnheard
		case !protocol.TakesTokens(node) || ed25519.Verify(node.PublicKey[:], statement(id, nonce), []byte(proof)):
			err = nil
		default:
			err = errWrongProof
		}
		// No later key can make a proof of what is no signature.
		return err == nil || errors.Is(err, errWrongProof) && len(proof) != ed25519.SignatureSize
	})
	if err != nil && refused != nil {
		return fmt.Errorf("%w; it says %.200q", err, refused.Error())
	}
	return err
}
