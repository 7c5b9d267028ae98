package capture

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// headerRoom is what a message's headers may take of the server's limit on its size.
	headerRoom = 1 << 10
	patience   = 5 * time.Second
)

// publisher stores entries in a stream.
type publisher struct {
	stream     jetstream.JetStream
	subject    string
	maxPayload int
}

// publish keeps each slot's messages in order. It sends the first of every slot, and waits
// for those before it sends the second, since a server may refuse one and take the next.
func (p publisher) publish(ctx context.Context, entries []plugins.FeedEntry) error {
	var rounds [][]*nats.Msg
	sent := map[int]int{}
	for _, entry := range entries {
		for _, message := range p.messagesOf(entry) {
			if sent[entry.Slot] == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[sent[entry.Slot]] = append(rounds[sent[entry.Slot]], message)
			sent[entry.Slot]++
		}
	}
	for _, round := range rounds {
		if err := p.store(ctx, round); err != nil {
			return fmt.Errorf("no stream has stored a message to %s.*: %w", p.subject, err)
		}
	}
	return nil
}

// messagesOf splits a command that is too long for one message.
func (p publisher) messagesOf(entry plugins.FeedEntry) (messages []*nats.Msg) {
	parts := slices.Collect(slices.Chunk(resp.AppendCommand(nil, entry.Command...), max(p.maxPayload-headerRoom, 1)))
	for i, part := range parts {
		header := nats.Header{}
		header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s/%d/%d", entry.Log, entry.Sequence, i))
		header.Set("Troupe-Database", strconv.Itoa(entry.Database))
		header.Set("Troupe-Time", strconv.FormatInt(entry.Time, 10))
		if len(parts) > 1 {
			header.Set("Troupe-Part", fmt.Sprintf("%d/%d", i+1, len(parts)))
		}
		messages = append(messages, &nats.Msg{Subject: p.subject + "." + strconv.Itoa(entry.Slot), Header: header, Data: part})
	}
	return messages
}

func (p publisher) store(ctx context.Context, messages []*nats.Msg) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make([]jetstream.PubAckFuture, len(messages))
	for i, message := range messages {
		if answers[i], err = p.stream.PublishMsgAsync(message, jetstream.WithRetryAttempts(0)); err != nil {
			return err
		}
	}
	for _, answer := range answers {
		select {
		case <-answer.Ok():
		case err := <-answer.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
