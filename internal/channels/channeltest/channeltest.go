// Package channeltest has loopback mocks of the chat platforms. Each follows its platform's documented API, with its
// errors and limits, and fails the test when a client breaks a rule.
package channeltest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	patience   = 2 * time.Minute
	glance     = 10 * time.Millisecond
	retryAfter = 2 // seconds
)

// Message is what a person writes. It is private unless it has a Group.
type Message struct {
	Sender, Group, Text string
	Mentions            bool // it names the bot
	FromBot             bool

	id int
}

// Post is what the bot wrote, as people see it.
type Post struct {
	To     string // a group, or the user whose private chat it is
	Text   string
	Marked string // on Telegram, the HTML, if it has any tag
	Pings  bool
}

// Platform is one mock.
type Platform struct {
	Name, URL                     string
	Tokens                        []string // the values that it accepts
	Owner, Guest, Stranger, Group string   // ids in its form
	Limit                         int
	Ping                          string // text that would notify someone

	t            *testing.T
	mu           sync.Mutex
	messages     []Message
	acknowledged int // how many of the messages need not be delivered again
	posts        []Post
	statuses     []int // of the coming attempts to post
	limitedUntil time.Time
	connections  int
	mustDrop     bool
}

type fields map[string]any

func (p *Platform) serve(t *testing.T, mux *http.ServeMux) *Platform {
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	p.t, p.URL = t, server.URL
	return p
}

func (p *Platform) socketURL() string { return strings.Replace(p.URL, "http", "ws", 1) + "/socket" }

func (p *Platform) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// Write has a person send a message.
func (p *Platform) Write(message Message) {
	p.locked(func() {
		message.id = len(p.messages) + 1
		p.messages = append(p.messages, message)
	})
}

// Repeat delivers the last message again, as a platform does when it has missed the acknowledgement.
func (p *Platform) Repeat() {
	p.locked(func() { p.messages = append(p.messages, p.messages[len(p.messages)-1]) })
}

// Drop ends the connection in the platform's usual way.
func (p *Platform) Drop() { p.locked(func() { p.mustDrop = true }) }

// AnswerPosts gives the HTTP statuses of the coming attempts to post. After them, all succeed.
func (p *Platform) AnswerPosts(statuses ...int) { p.locked(func() { p.statuses = statuses }) }

// Connections counts the times that a client has connected.
func (p *Platform) Connections() (count int) {
	p.locked(func() { count = p.connections })
	return count
}

// AwaitPosts waits until there are count posts, and returns them.
func (p *Platform) AwaitPosts(count int) (posts []Post) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		p.locked(func() { posts = slices.Clone(p.posts) })
		assert.GreaterOrEqual(c, len(posts), count)
	}, patience, glance)
	require.Len(p.t, posts, count)
	return posts
}

// next waits for the message at an index. It returns false if the connection is to end first.
func (p *Platform) next(ctx context.Context, index int) (message Message, ok bool) {
	for isDropped := false; !ok && !isDropped && ctx.Err() == nil; time.Sleep(glance) {
		p.locked(func() {
			if isDropped, p.mustDrop = p.mustDrop, false; !isDropped && index < len(p.messages) {
				message, ok = p.messages[index], true
			}
		})
	}
	return message, ok
}

// accept records a post, unless it returns a status other than 200.
func (p *Platform) accept(post Post, length int) (status int) {
	p.locked(func() {
		assert.False(p.t, time.Now().Before(p.limitedUntil), "the bot posted during a rate limit")
		if status = http.StatusOK; length > p.Limit || strings.TrimSpace(post.Text) == "" {
			status = http.StatusBadRequest
			p.t.Errorf("the bot posted %d characters", length)
		} else if len(p.statuses) > 0 {
			status, p.statuses = p.statuses[0], p.statuses[1:]
		}
		switch status {
		case http.StatusOK:
			p.posts = append(p.posts, post)
		case http.StatusTooManyRequests:
			p.limitedUntil = time.Now().Add(retryAfter * time.Second)
		}
	})
	return status
}

func (p *Platform) decode(r *http.Request, body any) {
	assert.Contains(p.t, r.Header.Get("Content-Type"), "application/json")
	assert.NoError(p.t, json.NewDecoder(r.Body).Decode(body))
}

func reply(w http.ResponseWriter, status int, body fields) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}
