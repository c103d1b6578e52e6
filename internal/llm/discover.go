package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"hexis/internal/transport"
)

const lookupTimeout = 30 * time.Second

// The lists do not say what a model is for, so models that cannot chat are recognised by name.
var notForChat = regexp.MustCompile(`(?i)embed|rerank|whisper|transcribe|\btts\b|realtime|moderation|dall-e|gpt-image|imagen|^(sora|veo|davinci|babbage)`)

type listedModel struct {
	ID      string `json:"id"`
	Created int64  `json:"created"`
	// The window, as OpenRouter, vLLM, Groq, Mistral and Anthropic name it.
	ContextLength    int `json:"context_length"`
	MaxModelLen      int `json:"max_model_len"`
	ContextWindow    int `json:"context_window"`
	MaxContextLength int `json:"max_context_length"`
	MaxInputTokens   int `json:"max_input_tokens"`
}

// Models names the endpoint's chat models, newest first.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	listed, err := c.list(ctx)
	slices.SortStableFunc(listed, func(a, b listedModel) int { return cmp.Compare(b.Created, a.Created) })
	names := []string{}
	for _, model := range listed {
		if model.ID != "" && !notForChat.MatchString(model.ID) {
			names = append(names, c.clean(model.ID))
		}
	}
	return names, err
}

func (c *Client) list(ctx context.Context) ([]listedModel, error) {
	address, keyHeader := c.baseURL+"/models", ""
	if c.provider == Anthropic { // its list is in its native API, which wants the key in this header
		address, keyHeader = address+"?limit=1000", anthropicKeyHeader
	}
	var answer struct{ Data []listedModel }
	err := c.get(ctx, address, keyHeader, &answer)
	if c.provider == Gemini {
		for i := range answer.Data {
			answer.Data[i].ID = strings.TrimPrefix(answer.Data[i].ID, "models/")
		}
	}
	return answer.Data, err
}

// Traits are what an endpoint tells of a model.
type Traits struct {
	Window  int // 0 if it does not say
	NoTools bool

	IsOllama bool
}

// Traits asks in each way that this kind of server may understand; a way that fails is skipped. Call it after
// Complete: a local server's window is the one that it loaded the model with, and Ollama loads on first use.
func (c *Client) Traits(ctx context.Context) Traits {
	ways := map[string][]func(context.Context) Traits{
		Gemini: {c.askGemini},
		Ollama: {c.askOllama},
		Custom: {c.askLlamaCpp, c.askOllama},
	}
	for _, ask := range append(ways[c.provider], c.askList) {
		if traits := ask(ctx); traits.Window > 0 {
			return traits
		}
	}
	return Traits{}
}

func (c *Client) askList(ctx context.Context) Traits {
	listed, err := c.list(ctx)
	i := slices.IndexFunc(listed, func(model listedModel) bool { return model.ID == c.model })
	if err != nil || i < 0 {
		return Traits{}
	}
	m := listed[i]
	return Traits{Window: cmp.Or(m.ContextLength, m.MaxModelLen, m.ContextWindow, m.MaxContextLength, m.MaxInputTokens)}
}

func (c *Client) askGemini(ctx context.Context) Traits {
	var model struct{ InputTokenLimit int }
	if c.get(ctx, strings.TrimSuffix(c.baseURL, "/openai")+"/models/"+url.PathEscape(c.model), "X-Goog-Api-Key", &model) != nil {
		return Traits{}
	}
	return Traits{Window: model.InputTokenLimit}
}

// llama.cpp accepts tools even when the model's template has no place for them.
func (c *Client) askLlamaCpp(ctx context.Context) Traits {
	var properties struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Template struct {
			SupportsTools *bool `json:"supports_tools"`
		} `json:"chat_template_caps"`
	}
	if c.get(ctx, strings.TrimSuffix(c.baseURL, "/v1")+"/props", "", &properties) != nil {
		return Traits{}
	}
	supports := properties.Template.SupportsTools
	return Traits{Window: properties.Settings.Window, NoTools: supports != nil && !*supports}
}

// get sends the key in keyHeader, or as a bearer token if that is empty.
func (c *Client) get(ctx context.Context, address, keyHeader string, answer any) error {
	return c.lookUp(ctx, http.MethodGet, address, keyHeader, nil, answer)
}

func (c *Client) lookUp(ctx context.Context, method, address, keyHeader string, question io.Reader, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, question)
	if err != nil {
		return c.fail(ErrRejected, "cannot be sent this request", err.Error())
	}
	if c.provider == Anthropic {
		request.Header.Set("Anthropic-Version", "2023-06-01")
	}
	through := c.http
	if keyHeader != "" {
		through = &http.Client{Transport: c.key.HeaderTransport(keyHeader, transport.Outside)}
	}
	response, err := c.send(through, request)
	if err != nil {
		return err
	}
	body, err := c.readAll(response)
	if err == nil && json.Unmarshal(body, answer) != nil {
		return c.incompatible(body)
	}
	return err
}
