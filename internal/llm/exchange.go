package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tmaxmax/go-sse"

	"hexis/internal/retry"
	"hexis/internal/transport"
)

// The most that one answer may hold. A stream spends some hundred bytes on each token.
const maxAnswerBytes = 64 << 20

// errAnswered stops go-openai once the answer has begun, so that the answer can be read here.
var errAnswered = errors.New("the provider has answered")

// An exchange is the HTTP client that go-openai is given for one request. It adds the fields that the library has no
// place for, and keeps the response, because the library would lose an error's headers and a tool call's signature.
type exchange struct {
	client *Client
	plan   *plan

	sent     bool
	response *http.Response // set only if the provider accepted the request
}

func (e *exchange) Do(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	if body, err = e.client.amend(body, e.plan); err != nil {
		return nil, err
	}
	amended, err := http.NewRequestWithContext(request.Context(), request.Method, request.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	amended.Header, e.sent = request.Header, true
	if e.response, err = e.client.send(e.client.http, amended); err != nil {
		return nil, err
	}
	return nil, errAnswered
}

// converse makes one call through the chat API, and reads the answer into reply.
func (c *Client) converse(ctx context.Context, p *plan, reply *Reply) error {
	exchange := &exchange{client: c, plan: p}
	config := openai.DefaultConfig("")
	config.BaseURL, config.HTTPClient = c.baseURL, exchange
	client, wire := openai.NewClientWithConfig(config), p.wireRequest()

	var err error
	streaming := p.request.OnText != nil
	if streaming {
		wire.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
		_, err = client.CreateChatCompletionStream(ctx, wire)
	} else {
		_, err = client.CreateChatCompletion(ctx, wire)
	}
	switch reply.accepted = exchange.response != nil; {
	case !exchange.sent:
		return c.fail(ErrRejected, "cannot be sent this request", err.Error())
	case !reply.accepted:
		return err
	case streaming && strings.Contains(exchange.response.Header.Get("Content-Type"), "event-stream"):
		return c.readStream(exchange.response, reply)
	}
	whole, err := c.readAll(exchange.response) // some servers answer a request for a stream in one piece
	if err != nil {
		return err
	}
	return reply.addWhole(whole)
}

// send returns a response only if it is a success.
func (c *Client) send(through *http.Client, request *http.Request) (*http.Response, error) {
	if c.provider == Anthropic && c.workspace != "" {
		request.Header.Set("Anthropic-Workspace-Id", c.workspace)
	}
	response, err := through.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failure := c.fail(ErrUnavailable, "cannot be reached", failed.Err.Error())
		if transport.HostGateway(request.URL.Hostname()) != "" {
			failure.Hint = "Hexis runs in a container, so the server must listen beyond loopback: for Ollama, set OLLAMA_HOST=0.0.0.0."
		} else if c.provider == Ollama {
			failure.Hint = "Start it with `ollama serve`."
		}
		return nil, failure
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	body, _ := c.readAll(response) // the status says enough without it
	failure := c.refusal(response.StatusCode, body)
	if failure.RetryAfter = cmp.Or(retry.After(response.Header), retryDelay(body)); failure.RetryAfter > 0 && failure.Temporary() {
		failure.Hint = fmt.Sprintf("Try again in %s.", max(failure.RetryAfter.Round(time.Second), time.Second))
	}
	return nil, failure
}

func (c *Client) readAll(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, c.fail(ErrCutStream, "broke off its reply", err.Error())
	}
	return body, nil
}

// readStream adds a stream's chunks to the reply. A keep-alive comment is not a chunk.
func (c *Client) readStream(response *http.Response, reply *Reply) error {
	defer response.Body.Close()
	// The blank line completes a last event that the server did not end with one.
	body := io.MultiReader(io.LimitReader(response.Body, maxAnswerBytes), strings.NewReader("\n\n"))
events:
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxAnswerBytes}) {
		if err != nil && reply.finish == "" {
			return c.fail(ErrCutStream, "broke off its reply", err.Error())
		}
		// Each line is a chunk, since some servers put no blank line between their events.
		for data := range strings.Lines(event.Data) {
			if data = strings.TrimSpace(data); data == "[DONE]" {
				break events
			} else if data != "" {
				reply.Heard()
				if err := reply.add([]byte(data)); err != nil {
					return err
				}
			}
		}
	}
	return reply.checkFinished()
}
