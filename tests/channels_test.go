package tests

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/channels"
	"hexis/internal/channels/channeltest"
	"hexis/internal/home/secrets"
	"hexis/internal/llm/llmtest"
	"hexis/internal/stack"
	"hexis/internal/testenv"
)

func onEachPlatform(t *testing.T, test func(*testing.T, *channeltest.Platform)) {
	t.Parallel()
	for name, mock := range map[string]func(*testing.T) *channeltest.Platform{
		"telegram": channeltest.Telegram, "slack": channeltest.Slack, "discord": channeltest.Discord,
	} {
		t.Run(name, func(t *testing.T) { test(t, mock(t)) })
	}
}

// addChannel returns the names of the tokens, which are this test's own as the home is shared.
func (c chatUser) addChannel(platform, url string, tokens []string, more ...string) (names []string) {
	for i := range tokens {
		names = append(names, strings.ToUpper(fmt.Sprintf("%s_%s_%d", c.Brain, platform, i)))
	}
	c.text(`SELECT concat(set_config('learning.enabled', 'false'::jsonb), set_config('llm.retries', '0'::jsonb))`)
	c.WithInput(strings.Join(tokens, "\n")).MustRun(append([]string{"channels", "add", platform, "--url", url, "--token-env", strings.Join(names, ",")}, more...)...)
	// Remove the channel before the mock frees its port, which another test could then take.
	c.Cleanup(func() {
		require.NoError(c.T, channels.File(c.Home).Update(c.Brain, func(all *map[string]channels.Channel) error {
			clear(*all)
			return nil
		}))
	})
	return names
}

const (
	channelState = `SELECT coalesce(string_agg(state, ' '), '') FROM channel_status`
	pendingCount = `SELECT count(*)::text FROM outbox WHERE state = 'pending'`
)

func TestAChannelHearsOnlyWhomItShould(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, p *channeltest.Platform) {
		c := newChatUser(t)
		c.text(`SELECT remember('The door code is 4711')::text`)
		c.MustRun("tools", "enable", "fetch_url")
		tokens := c.addChannel(p.Name, p.URL, append([]string{"a-wrong-token"}, p.Tokens[1:]...))
		c.waitFor("failing", channelState)
		assert.Regexp(t, "Unauthorized|invalid_auth", c.MustRun("channels").Stdout)
		c.WithInput(p.Tokens[0]).MustRun("key", "set", tokens[0], p.URL)
		c.waitFor("connected", channelState)

		p.Write(channeltest.Message{Sender: p.Owner, Text: "Unheard"})
		c.waitFor(p.Owner, `SELECT coalesce(stranger_id, '') FROM channel_status`)
		assert.Contains(t, c.MustRun("channels").Stderr, "channels allow "+p.Name+" "+p.Owner+" --owner")
		c.MustRun("channels", "allow", p.Name, p.Guest)
		c.MustRun("channels", "allow", p.Name, p.Owner, "--owner")

		ask := func(message channeltest.Message, posts int, to string) llmtest.Request {
			message.Text = "What is the door code & <why>?"
			p.Write(message)
			assert.Equal(t, channeltest.Post{To: to, Text: llmtest.DefaultText}, p.AwaitPosts(posts)[posts-1])
			assert.True(t, strings.HasSuffix(c.lastPrompt().Last().Content, "\n\n"+message.Text), c.lastPrompt().Last().Content)
			return c.lastPrompt()
		}
		private := ask(channeltest.Message{Sender: p.Owner}, 1, p.Owner)
		assert.Contains(t, private.Text(), "4711")
		assert.Contains(t, private.Tools, "fetch_url")

		p.Repeat()
		p.Drop()
		p.Write(channeltest.Message{Sender: p.Stranger, Text: "Unheard"})
		p.Write(channeltest.Message{Sender: p.Stranger, Group: p.Group, Mentions: true, Text: "Unheard"})
		p.Write(channeltest.Message{Sender: p.Owner, Group: p.Group, Text: "Unheard"})
		p.Write(channeltest.Message{Sender: p.Guest, FromBot: true, Text: "Unheard"})
		p.Write(channeltest.Message{Sender: p.Owner}) // a sticker
		for _, prompt := range []llmtest.Request{
			ask(channeltest.Message{Sender: p.Owner, Group: p.Group, Mentions: true}, 2, p.Group),
			ask(channeltest.Message{Sender: p.Guest}, 3, p.Guest),
		} {
			assert.NotContains(t, prompt.Text(), "4711")
			assert.NotContains(t, prompt.Tools, "fetch_url")
		}
		assert.Equal(t, "3 in 3 scopes", c.text(`SELECT format('%s in %s scopes', count(*), count(DISTINCT scope)) FROM messages WHERE role = 'user'`))

		c.MustRun("channels", "remove", p.Name, "--yes")
		c.waitFor("", channelState)
		log, err := os.ReadFile(stack.LogFile(c.Home, stack.DaemonService))
		require.NoError(t, err)
		assert.NotRegexp(t, "a-wrong-token|"+p.Tokens[0], string(log))
	})
}

func TestMarkdownIsSentAsEachPlatformReadsIt(t *testing.T) {
	const markdown = "## Plan\n- **Pack** a [map](https://maps.test)"
	onEachPlatform(t, func(t *testing.T, p *channeltest.Platform) {
		c := newChatUser(t)
		c.addChannel(p.Name, p.URL, p.Tokens, "--owner", p.Owner)
		c.waitFor("connected", channelState)
		c.model.Script(llmtest.Say(markdown))
		p.Write(channeltest.Message{Sender: p.Owner, Text: "What now?"})
		post := p.AwaitPosts(1)[0]
		assert.Equal(t, map[string]string{
			"telegram": "<b>Plan</b>\n\n• <b>Pack</b> a map (https://maps.test)", "slack": "*Plan*\n\n• *Pack* a map (https://maps.test)", "discord": markdown,
		}[p.Name], cmp.Or(post.Marked, post.Text))
	})
}

func TestAChannelDeliversWithinItsPlatformsRules(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, p *channeltest.Platform) {
		c := newChatUser(t)
		c.addChannel(p.Name, p.URL, p.Tokens, "--owner", p.Owner)
		c.waitFor("connected", channelState)

		long := p.Ping + strings.Repeat(" tea😀", p.Limit/4)
		c.model.Script(llmtest.Say(long))
		p.AnswerPosts(http.StatusOK, http.StatusTooManyRequests, http.StatusInternalServerError)
		p.Write(channeltest.Message{Sender: p.Owner, Text: "Go on"})
		posts := p.AwaitPosts(2)
		assert.Equal(t, long, posts[0].Text+posts[1].Text)
		assert.False(t, posts[0].Pings)
		c.waitFor("delivered after 2", `SELECT format('%s after %s', state, failures) FROM outbox`)
		c.text(`SELECT concat(forget(memory_id, true)) FROM messages WHERE role = 'user'`)
		assert.Equal(t, "0", c.text(`SELECT count(*)::text FROM outbox`), "erasing a message takes its answer from the outbox")

		p.AnswerPosts(http.StatusForbidden)
		c.text(`SELECT (hexis.post_message('reminder', 'Call Ana')).id::text`)
		assert.Equal(t, channeltest.Post{To: p.Owner, Text: "Call Ana"}, p.AwaitPosts(3)[2])
		c.waitFor(p.Name+" after 1", `SELECT format('%s after %s', delivered_via, failures) FROM outbox`)
	})
}

func TestAChannelSaysWhenItCannotAnswer(t *testing.T) {
	c, p := newChatUser(t), channeltest.Discord(t)
	c.addChannel(p.Name, p.URL, p.Tokens, "--owner", p.Owner)
	c.waitFor("connected", channelState)
	c.model.Script(llmtest.Fail(http.StatusServiceUnavailable, "overloaded"), llmtest.Fail(http.StatusServiceUnavailable, "overloaded"))
	p.Write(channeltest.Message{Sender: p.Owner, Text: "Hello"})
	assert.Contains(t, p.AwaitPosts(1)[0].Text, "overloaded")
	p.Write(channeltest.Message{Sender: p.Owner, Group: p.Group, Mentions: true, Text: "Hello"})
	assert.Equal(t, "I could not answer that just now.", p.AwaitPosts(2)[1].Text)

	c.text(`SELECT (hexis.post_message('reminder', 'Stand up', p_scope => 'discord:' || $1)).id::text`, p.Group)
	assert.Equal(t, channeltest.Post{To: p.Group, Text: "Stand up"}, p.AwaitPosts(3)[2])

	c.MustRun("channels", "public", p.Name, p.Group, "--yes")
	c.waitFor(p.Group, `SELECT coalesce(public_address, '') FROM channels`)
	c.text(`SELECT count(hexis.post_message('public', 'News', p_channel => 'discord', p_address => room))::text FROM unnest(ARRAY['777', $1]) AS room`, p.Group)
	assert.Equal(t, channeltest.Post{To: p.Group, Text: "News"}, p.AwaitPosts(4)[3])
	assert.Contains(t, c.MustRun("channels").Stdout, "posting there is not allowed")

	c.MustRun("config", "set", "llm.chat.model", llmtest.OtherModel)
	p.Write(channeltest.Message{Sender: p.Owner, Text: "Are you there?"})
	assert.Contains(t, p.AwaitPosts(5)[4].Text, "consent")
	assert.Equal(t, "discord: Are you there?", c.text(`SELECT channel || ': ' || content FROM inbox`))
}

func TestAWebhookIsSignedAndRetried(t *testing.T) {
	c := newChatUser(t)
	secret := []byte("twenty-four bytes or more")
	var accepts atomic.Bool
	bodies := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		signature := hmac.New(sha256.New, secret)
		signature.Write([]byte(r.Header.Get("webhook-id") + "." + r.Header.Get("webhook-timestamp") + "." + string(body)))
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(signature.Sum(nil)), r.Header.Get("webhook-signature"))
		assert.Equal(t, "/hook?for=hexis", r.URL.String(), "a redirect is not followed")
		if !accepts.Load() {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			return
		}
		bodies <- string(body)
	}))
	t.Cleanup(receiver.Close)
	c.addChannel("webhook", receiver.URL+"/hook?for=hexis", []string{"whsec_" + base64.StdEncoding.EncodeToString(secret)})

	c.text(`SELECT (hexis.post_message('reminder', 'Not yours', p_scope => 'work')).id::text`)
	id := c.text(`SELECT (hexis.post_message('outreach', 'Tea <now>?', 'ask')).id::text`)
	c.waitFor("pending true", `SELECT state || ' ' || (failures > 0) FROM outbox WHERE scope = 'default'`)
	assert.Contains(t, c.MustRun("channels").Stdout, "HTTP 307")
	accepts.Store(true)
	c.waitFor("1", pendingCount)
	assert.JSONEq(t, `{"id": "`+id+`", "kind": "user", "payload": {"message": "Tea <now>?", "intent": "ask"}}`, <-bodies)
}

func TestOneWorkerHoldsABotAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	p, model, brain := channeltest.Discord(t), llmtest.New(t), testenv.NewBrain(t)
	probe := heartbeatProbe{t, brain.Pool}
	model.Configure(brain.Pool)
	brain.SetClock(t, time.Now())
	// Each worker also has a channel of its own, whose state shows that it has read its file.
	start := func(own string) *exec.Cmd {
		dir := t.TempDir()
		require.NoError(t, secrets.Open(dir).Set("TOKEN", p.Tokens[0], p.URL))
		require.NoError(t, channels.File(dir).Update(brain.Name, func(all *map[string]channels.Channel) error {
			*all = map[string]channels.Channel{
				"bot": {Platform: p.Name, URL: p.URL, Tokens: []string{"TOKEN"}, Owner: p.Owner},
				own:   {Platform: p.Name, URL: p.URL, Tokens: []string{"NO_SUCH_TOKEN"}},
			}
			return nil
		}))
		worker := newBareDaemon(t, "HEXIS_DATABASE_URL="+brain.URL, "HEXIS_HOME="+dir).command("--roles", "heartbeat")
		require.NoError(t, worker.Start())
		t.Cleanup(func() { killAndWait(worker) })
		probe.await(`SELECT count(*) = 2 FROM channel_status WHERE (name, state) IN (('bot', 'connected'), ('` + own + `', 'failing'))`)
		return worker
	}

	first := start("first")
	model.Script(llmtest.Reply{Hang: true}, llmtest.Say("One."), llmtest.Say("Two."))
	p.Write(channeltest.Message{Sender: p.Owner, Text: "First"})
	testenv.WaitUntil(t, func() bool { return len(model.Requests()) == 1 })
	start("second")
	assert.Equal(t, 1, p.Connections())

	killAndWait(first)
	p.Repeat()
	p.Write(channeltest.Message{Sender: p.Owner, Text: "Second"})
	probe.advance("10 minutes")
	assert.Equal(t, []channeltest.Post{{To: p.Owner, Text: "One."}, {To: p.Owner, Text: "Two."}}, p.AwaitPosts(2))
	assert.Equal(t, "First One. Second Two.", probe.text(`SELECT string_agg(content, ' ' ORDER BY seq) FROM messages`))
	assert.Equal(t, 2, p.Connections())
}
