package llm

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hexis/internal/home/secrets"
	"hexis/internal/retry"
	"hexis/internal/text"
	"hexis/internal/transport"
)

const (
	defaultTimeout = 5 * time.Minute
	firstBackoff   = 500 * time.Millisecond
	// A longer wait is left to the caller, who finds it in Error.RetryAfter.
	longestWait = 30 * time.Second
)

// Config describes a Client.
type Config struct {
	Provider string
	BaseURL  string
	Model    string
	Key      secrets.Key
	Timeout  time.Duration // the longest that the model may be silent
	Retries  int

	Workspace string // Anthropic's, for a key that spans several
	Quirks    Quirks // those known so far
	// Learn, if set, is told of what a call has shown. It is never told anything by a Verbatim request.
	Learn func(Lesson)
}

// Client calls one model. It is cheap to make, and safe for concurrent use.
type Client struct {
	provider, baseURL, model string

	host    string // names the endpoint in errors
	key     secrets.Key
	timeout time.Duration
	retries int
	http    *http.Client

	workspace string
	quirks    Quirks
	learn     func(Lesson)
}

// New returns a client. Its BaseURL has been checked in making the Key.
func New(cfg Config) *Client {
	c := &Client{
		provider: cfg.Provider, baseURL: strings.TrimRight(cfg.BaseURL, "/"), model: cfg.Model, host: cfg.Provider,
		key: cfg.Key, timeout: cmp.Or(cfg.Timeout, defaultTimeout), retries: cfg.Retries,
		http: &http.Client{Transport: cfg.Key.Transport(transport.Outside)}, workspace: cfg.Workspace, quirks: cfg.Quirks, learn: cfg.Learn,
	}
	if parsed, err := url.Parse(cfg.BaseURL); err == nil {
		c.host = parsed.Host
	}
	return c
}

// Complete calls the model. If that refuses a part of the request that the call can do without, it is sent another way.
// A temporary failure is retried, unless part of the reply has been shown. Every failure is an *Error, except those from
// ctx and the request's functions.
func (c *Client) Complete(ctx context.Context, request Request) (Response, error) {
	p := &plan{request: request, provider: c.provider, quirks: c.quirks}
	if p.isProxied() {
		return c.persist(ctx, p)
	}
	call := c.persist
	if c.provider == Ollama || c.quirks.IsOllama {
		call = c.persistOnOllama
	}
	response, err := call(ctx, p)
	if err != nil { // only a reply shows that a remedy was the right one
		p.quirks = c.quirks
	}
	if c.learn != nil && (p.quirks != c.quirks || p.window > 0) {
		c.learn(Lesson{Quirks: p.quirks, Window: p.window})
	}
	return response, err
}

func (c *Client) persist(ctx context.Context, p *plan) (Response, error) {
	var spent Usage
	var backoff time.Duration
	for retries := 0; ; {
		response, err := c.attempt(ctx, p)
		spent = spent.plus(response.Usage)
		response.Usage = spent

		failure, ok := errors.AsType[*Error](err)
		if ok {
			failure.Billed = spent.InputTokens > 0
		}
		if !ok || p.request.hasShown(response) {
			return response, err
		}
		if p.toolsOutOfReach(failure) {
			return response, c.fail(ErrNoTools, "offers this model's tools only through its Responses API, which this call cannot use", failure.said)
		}
		if p.adapt(failure) {
			continue
		}
		if !failure.Temporary() || failure.Is(ErrTimeout) || retries == c.retries || failure.RetryAfter > longestWait {
			return response, err
		}
		backoff = retry.Backoff(backoff, firstBackoff, longestWait)
		retries++
		if !retry.Sleep(ctx, cmp.Or(failure.RetryAfter, backoff/2+rand.N(backoff/2))) { //nolint:gosec // jitter
			return response, ctx.Err()
		}
	}
}

func (r Request) hasShown(response Response) bool {
	return r.OnText != nil && response.Message.Content != "" || r.OnThinking != nil && response.Thinking != ""
}

func (u Usage) plus(more Usage) Usage {
	if u.Cost != nil && more.Cost != nil {
		more.Cost = new(*u.Cost + *more.Cost)
	}
	return Usage{
		InputTokens: u.InputTokens + more.InputTokens, OutputTokens: u.OutputTokens + more.OutputTokens, CachedTokens: u.CachedTokens + more.CachedTokens,
		Cost: cmp.Or(more.Cost, u.Cost), Estimated: u.Estimated || more.Estimated,
	}
}

func (c *Client) attempt(ctx context.Context, p *plan) (Response, error) {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.timeout, func() { cancel(c.fail(ErrTimeout, "was silent for "+c.timeout.String(), "")) })
	defer silence.Stop()

	reply := c.newReply(p.request, func() { silence.Reset(c.timeout) })
	converse := c.converse
	if p.api() != "" {
		converse = c.converseThroughSDK
	}
	err := converse(call, p, reply)
	if err == nil {
		err = reply.end()
	}
	abandoned := err != nil && call.Err() != nil
	if abandoned {
		err = context.Cause(call)
	}
	response := reply.response(err == nil)
	// A provider bills for a call that it began, even if it never reported the usage, so estimate it.
	if response.Usage.InputTokens == 0 && (reply.accepted || abandoned) {
		response.Usage = Usage{
			InputTokens: Needed(p.request.EstimateTokens()), OutputTokens: Needed(text.Tokens(reply.written())), Cost: response.Usage.Cost, Estimated: true,
		}
	}
	return response, err
}
