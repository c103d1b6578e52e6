package llm

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Sampling is a model's own temperature and top_p. Ollama's chat API uses 1 for both, unless a request names them.
type Sampling struct {
	Temperature float64 `json:"temperature"`
	TopP        float64 `json:"top_p"`
}

// persistOnOllama guards a call against Ollama's habit of cutting a long prompt in silence. The window is the one that it
// loaded the model with, so it changes with a restart, and can be read only while the model is loaded.
func (c *Client) persistOnOllama(ctx context.Context, p *plan) (Response, error) {
	if p.quirks.Sampling == (Sampling{}) {
		p.quirks.Sampling = c.askSampling(ctx)
	}
	if err := c.checkWindow(ctx, p); err != nil {
		return Response{}, err
	}
	response, err := c.persist(ctx, p)
	if err != nil || p.window > 0 {
		return response, err
	}
	failure := c.checkWindow(ctx, p)
	if failure == nil {
		return response, nil
	}
	failure.Billed, response.Message.ToolCalls = true, nil
	if !p.request.hasShown(response) {
		response.Message.Content = ""
	}
	return response, failure
}

func (c *Client) checkWindow(ctx context.Context, p *plan) *Error {
	p.window = c.askOllama(ctx).Window
	if p.window == 0 || p.request.EstimateTokens() <= p.window {
		return nil
	}
	failure := c.fail(ErrContextOverflow, fmt.Sprintf("has loaded the model with a window of %d tokens, which cuts this prompt of about %d", p.window, p.request.EstimateTokens()), "")
	failure.Hint = "Try again, and Hexis will send less. For more room, restart Ollama with a larger OLLAMA_CONTEXT_LENGTH."
	return failure
}

func (c *Client) ollamaAddress(route string) string {
	return strings.TrimSuffix(c.baseURL, "/v1") + route
}

func (c *Client) askOllama(ctx context.Context) Traits {
	var running struct {
		Models []struct {
			Name          string
			ContextLength int `json:"context_length"`
		}
	}
	if c.get(ctx, c.ollamaAddress("/api/ps"), "", &running) != nil {
		return Traits{}
	}
	for _, model := range running.Models {
		if model.Name == c.model || model.Name == c.model+":latest" {
			return Traits{Window: model.ContextLength, IsOllama: true}
		}
	}
	return Traits{}
}

// askSampling reads the model's parameters, which are lines of a name and a value. It returns nothing if Ollama does not answer.
func (c *Client) askSampling(ctx context.Context) Sampling {
	var shown struct{ Parameters string }
	question := bytes.NewReader(Encode(map[string]string{"model": c.model}))
	if c.lookUp(ctx, http.MethodPost, c.ollamaAddress("/api/show"), "", question, &shown) != nil {
		return Sampling{}
	}
	sampling := Sampling{Temperature: 0.8, TopP: 0.9} // what Ollama's own API uses for a model that names neither
	for line := range strings.Lines(shown.Parameters) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch value, err := strconv.ParseFloat(strings.TrimSpace(text), 64); {
		case err != nil || !(value >= 0 && value <= 2):
		case name == "temperature":
			sampling.Temperature = value
		case name == "top_p":
			sampling.TopP = value
		}
	}
	return sampling
}
