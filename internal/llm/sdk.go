package llm

import (
	"context"
	"io"
	"net/http"
	"slices"

	"hexis/internal/transport"
)

// An API is a provider's own protocol, which is spoken through its maker's SDK.
type API string

// The APIs. Their SDKs are large, so only hexisd links them. Any other program calls these providers through the chat API.
const (
	MessagesAPI  API = "anthropic-messages"
	ResponsesAPI API = "openai-responses"
)

const anthropicKeyHeader = "X-Api-Key"

// A Speaker makes one streamed call, and writes what arrives into the reply. It must not retry.
type Speaker func(ctx context.Context, call SDKCall, reply *Reply) error

// SDKCall is all that a Speaker needs. It holds no key: HTTP adds that, for the key's own origin alone.
type SDKCall struct {
	BaseURL, Model string
	HTTP           interface {
		Do(*http.Request) (*http.Response, error)
	}
	Request Request // its calls hold only the Reasoning that this API wrote since the user last spoke
	Effort  string
}

var speakers = map[API]Speaker{}

// Register makes an API available. Call it before any model is called.
func Register(api API, speaker Speaker) { speakers[api] = speaker }

// sdkExchange is the HTTP client that an SDK is given, so that refusals are read in one place.
type sdkExchange struct {
	client  *Client
	through *http.Client
	reply   *Reply
	refusal error
}

func (e *sdkExchange) Do(request *http.Request) (*http.Response, error) {
	var response *http.Response
	if response, e.refusal = e.client.send(e.through, request); e.refusal != nil {
		return nil, e.refusal
	}
	e.reply.accepted = true
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(response.Body, maxAnswerBytes), response.Body}
	return response, nil
}

func (c *Client) converseThroughSDK(ctx context.Context, p *plan, reply *Reply) error {
	api, request := p.api(), p.adapted()
	exchange := &sdkExchange{client: c, through: c.http, reply: reply}
	if api == MessagesAPI {
		exchange.through = &http.Client{Transport: c.key.HeaderTransport(anthropicKeyHeader, transport.Outside)}
	}
	// Signed thinking is bound to the words before it, and those of an earlier turn have changed: its memories are gone.
	turn := LastUserMessage(request.Messages)
	request.Messages = withoutReasoning(request.Messages, func(place int, call ToolCall) bool { return place < turn || call.Provider != string(api) })

	reply.origin = string(api)
	err := speakers[api](ctx, SDKCall{BaseURL: c.baseURL, Model: c.model, HTTP: exchange, Request: request, Effort: p.effort()}, reply)
	switch {
	case exchange.refusal != nil:
		return exchange.refusal
	case err != nil && !reply.accepted:
		return c.fail(ErrRejected, "cannot be sent this request", err.Error())
	case err != nil:
		return err
	}
	return reply.checkFinished()
}

// LastUserMessage returns the place of the user's last message, or -1.
func LastUserMessage(messages []Message) int {
	for place, message := range slices.Backward(messages) {
		if message.Role == RoleUser {
			return place
		}
	}
	return -1
}
