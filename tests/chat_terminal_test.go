package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/internal/llm/llmtest"
)

func TestChatInATerminal(t *testing.T) {
	c := newChatUser(t)
	c.text(`INSERT INTO hexis.outbox (origin, intent, message, scope) VALUES ('reminder', 'reminder', 'Water the tulips', 'default') RETURNING ''`)
	c.MustRun("remember", "Sam's cat is called Miso")
	c.model.Script(llmtest.Say("Your pet answers to Miso."))

	term := c.Terminal("chat")
	term.Expect("Water the tulips")
	term.Answer("> ", "What is my cat called?")
	term.Expect("answers to Miso.")
	term.Answer("> ", "/why")
	term.Expect("Sam's cat is called Miso")

	term.Expect("> ")
	term.Type("Half a tho")
	term.Expect("Half a tho")
	c.text(`SELECT (hexis.post_message('outreach', 'How is Miso?')).message`)
	term.Expect("How is Miso?")
	term.Type("ught\r")
	term.Expect(llmtest.DefaultText)
	assert.Contains(t, c.transcript(), "user: Half a thought", "a message leaves what is being typed alone")
	assert.NotContains(t, term.Screen(), "\x1b[6n", "keys that came with the answer to this probe would be lost")

	term.Expect("> ")
	term.Type("\x03")
	term.Wait()
	assert.Equal(t, "delivered", c.text(`SELECT string_agg(DISTINCT state, ' ') FROM outbox`))
}
