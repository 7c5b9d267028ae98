package replication

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

// An address is not an identity, so a link begins with both ends proving their node ids:
//
//	REPLHELLO <replica's id> <replica's nonce>
//	+<master's nonce> <master's proof>
//	AUTH ...
//	REPLCONF proof <replica's proof>
//
// The master goes first, so that a stranger at its address is never sent masterauth.

const maxNonce = 64

var (
	errUnheard    = errors.New("the master has yet to be heard on the bus")
	errWrongProof = errors.New("the node at the master's address cannot prove that it is the master")
)

// challenge is what one connection's two proofs are made of.
type challenge struct {
	key                       cluster.LinkKey
	master, replica           string
	masterNonce, replicaNonce string
}

// proof is what the end with the given role shows. The role keeps one end's from passing for the other's.
func (c challenge) proof(role cluster.Flags) string {
	mac := hmac.New(sha256.New, c.key[:])
	fmt.Fprintf(mac, "%d %q %q %q %q", role, c.master, c.replica, c.masterNonce, c.replicaNonce)
	return hex.EncodeToString(mac.Sum(nil))
}

func (c challenge) provedBy(role cluster.Flags, proof string) bool {
	return c.key != cluster.LinkKey{} && hmac.Equal([]byte(proof), []byte(c.proof(role)))
}

// replHello answers a replica's challenge, and sets it one.
func (r *Replication) replHello(c plugins.Call) error {
	view, id, nonce := r.Data.View(), string(c.Args()[1]), c.Args()[2]
	if len(nonce) > maxNonce {
		return fmt.Errorf("the nonce is longer than %d bytes", maxNonce)
	}
	replica := view.Node(id)
	if view.Myself().Is(cluster.Replica) || replica == nil || replica.LinkKey == (cluster.LinkKey{}) {
		return errors.New("this node has not heard on the bus that it is the master of that node")
	}
	_, h, err := r.handshakeOf(c)
	if err != nil {
		return err
	}
	h.node, h.challenge = "", challenge{
		key: replica.LinkKey, master: view.Myself().ID, replica: id, masterNonce: rand.Text(), replicaNonce: string(nonce),
	}
	c.Reply().Status(h.challenge.masterNonce + " " + h.challenge.proof(cluster.Master))
	return nil
}

// takeProof names the replica if it has answered the challenge. It has one try.
func (h *handshake) takeProof(proof string) error {
	c := h.challenge
	if h.challenge = (challenge{}); !c.provedBy(cluster.Replica, proof) {
		return errors.New("that is not the proof that REPLHELLO asked for")
	}
	h.node = c.replica
	return nil
}

// identify makes sure that the other end is the master, as far as the master allows, and logs in.
func (l *link) identify(key cluster.LinkKey) error {
	if l.replication.Data.View().Alone() {
		return l.logIn() // REPLICAOF names an address, and no node.
	}
	if key == (cluster.LinkKey{}) {
		return l.askForID()
	}
	c := challenge{key: key, master: l.master, replica: l.replication.Data.View().Myself().ID, replicaNonce: rand.Text()}
	line, err := l.ask("REPLHELLO", c.replica, c.replicaNonce)
	if isRefusal(err) {
		return fmt.Errorf("%w: %w", errWrongProof, err)
	} else if err != nil {
		return err
	}
	var proof string
	if c.masterNonce, proof, _ = strings.Cut(line[1:], " "); !c.provedBy(cluster.Master, proof) {
		return errWrongProof
	}
	if err := l.logIn(); err != nil {
		return err
	}
	_, err = l.ask("REPLCONF", "proof", c.proof(cluster.Replica))
	return err
}

// askForID takes a Foreign master's word for its id: before the login if it will say, and else after.
func (l *link) askForID() error {
	const renamed = "ERR unknown command" // The answer of a master that has renamed CLUSTER.
	err := l.compareID()
	guarded := refusedWith(err, "NOAUTH", "NOPERM")
	if err == nil || guarded || refusedWith(err, renamed) {
		err = l.logIn()
	}
	if err != nil || !guarded {
		return err
	}
	// The user of a Redis replica needs no more than PSYNC, REPLCONF and PING.
	if err := l.compareID(); !refusedWith(err, "NOPERM", renamed) {
		return err
	}
	return nil
}

func (l *link) compareID() error {
	id, err := l.ask("CLUSTER", "MYID")
	if strings.HasPrefix(id, "$") {
		id, err = l.readLine()
	}
	if err == nil && id != l.master {
		return fmt.Errorf("the node at the master's address is %.40q, and not the master", id)
	}
	return err
}

func (l *link) logIn() error {
	if login := l.replication.Login(); login != nil {
		if _, err := l.ask(login...); err != nil {
			return fmt.Errorf("cannot log in with masterauth: %w", err)
		}
	}
	return nil
}
