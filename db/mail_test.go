package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheInboxLeavesAnAnswerToItsChannelUnlessThatFails(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`INSERT INTO hexis.outbox (origin, intent, message, scope, channel, address) VALUES ('answer', 'answer', 'Yes', 'default', 'bot', '1')`)
	const waiting = `SELECT waiting_messages::text FROM heartbeat_state`
	assert.Equal(t, "0", s.text(waiting))
	assert.Empty(t, s.texts(`SELECT message FROM take_messages('chat')`))
	s.exec(`SELECT fail_delivery(id, 'the bot is blocked') FROM outbox`)
	assert.Equal(t, "1", s.text(waiting))
	assert.Equal(t, []string{"Yes"}, s.texts(`SELECT message FROM take_messages('chat')`))
}
