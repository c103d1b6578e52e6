package llmtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"hexis/internal/llm"
)

// An Imitation makes a server refuse what a provider refuses, in that provider's words.
type Imitation struct {
	Name     string
	Provider string // what to give `hexis init`

	refuse func(Request) *Reply
	dress  func(Request, Reply) Reply // may be nil
}

// The imitations.
var (
	// OpenAI is a model that thinks unless told not to, and takes tools through the chat API only if it does not think.
	OpenAI = Imitation{Name: "OpenAI", Provider: llm.OpenAI, refuse: refuseAsOpenAI}
	// OpenAIAlwaysThinking cannot be told not to, so its tools need the Responses API.
	OpenAIAlwaysThinking = Imitation{Name: "OpenAI, always thinking", Provider: llm.OpenAI, refuse: refuseAsAlwaysThinking}
	// Anthropic is a model that always thinks, and a key that spans workspaces.
	Anthropic  = Imitation{Name: "Anthropic", Provider: llm.Anthropic, refuse: refuseAsAnthropic}
	Gemini     = Imitation{Name: "Gemini", Provider: llm.Gemini, refuse: refuseAsGemini, dress: signCalls}
	OpenRouter = Imitation{Name: "OpenRouter", Provider: llm.OpenRouter, refuse: refuseAsOpenRouter}
	DeepSeek   = Imitation{Name: "DeepSeek", Provider: llm.Custom, refuse: refuseAsDeepSeek, dress: thinkApart}
	// Ollama refuses nothing. Its model thinks at length, in its reply, unless told not to.
	Ollama = Imitation{Name: "Ollama", Provider: llm.Ollama, refuse: func(Request) *Reply { return nil }, dress: thinkAloud}

	Imitations = []Imitation{OpenAI, OpenAIAlwaysThinking, Anthropic, Gemini, OpenRouter, DeepSeek, Ollama}
)

// What the imitations think, sign and ask for.
const (
	Thought      = "Let me ponder."
	Workspace    = "wrkspc_scripted"
	CachedTokens = 60 // of InputTokens, through the two APIs that have SDKs

	signature  = "c2lnbmVk"
	affordable = 3000
)

// Imitate starts a server that behaves as a provider does.
func Imitate(t testing.TB, imitation Imitation) *Server {
	t.Helper()
	return start(&Server{t: t, imitation: imitation, window: Window})
}

// Refusals returns what the imitation has refused so far, in its words.
func (s *Server) Refusals() (refusals []string) {
	s.locked(func() { refusals = append(refusals, s.refusals...) })
	return refusals
}

// Reload is a restart of Ollama with another window. The model is loaded again by the next call.
func (s *Server) Reload(window int) { s.locked(func() { s.window, s.loaded = window, false }) }

func (s *Server) imitate(mux *http.ServeMux) {
	switch s.imitation.Provider {
	case llm.OpenAI:
		mux.HandleFunc("POST /v1/responses", s.serving(readResponses, Reply.writeResponses))
	case llm.Anthropic:
		mux.HandleFunc("POST /v1/messages", s.serving(readMessages, Reply.writeMessages))
	case llm.Ollama:
		mux.HandleFunc("POST /api/show", func(w http.ResponseWriter, _ *http.Request) {
			writeJSON(w, http.StatusOK, fields{"parameters": "stop        \"<|end|>\"\ntemperature 0.6\ntop_p       0.95"})
		})
		mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
			models := []fields{}
			s.locked(func() {
				if s.loaded {
					models = append(models, fields{"name": Model + ":latest", "context_length": s.window})
				}
			})
			writeJSON(w, http.StatusOK, fields{"models": models})
		})
	}
}

// parameters are those of a request that an imitation looks at, in any of the APIs.
type parameters struct {
	MaxTokens   int      `json:"max_tokens"`
	Temperature *float64 `json:"temperature"`
	Effort      string   `json:"reasoning_effort"`
	Reasoning   struct{ Effort string }
	Format      json.RawMessage `json:"response_format"`
	Messages    []struct {
		Role      llm.Role
		Thinking  string `json:"reasoning_content"`
		ToolCalls []struct {
			Extra json.RawMessage `json:"extra_content"`
		} `json:"tool_calls"`
	}
}

func (p parameters) effort() string { return p.Effort + p.Reasoning.Effort }

func bad(format string, args ...any) *Reply {
	return new(Fail(http.StatusBadRequest, fmt.Sprintf(format, args...)))
}

func refuseAsOpenAI(r Request) *Reply {
	switch p := r.parameters; {
	case p.MaxTokens > 0:
		return bad("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
	case r.API == "" && len(r.Tools) > 0 && p.effort() != "none":
		return bad("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'.", r.Model)
	case p.Temperature != nil && *p.Temperature != 1 && p.effort() != "none":
		return bad("Unsupported parameter: 'temperature' is not supported with this model.")
	}
	return refuseUnpaired(r)
}

func refuseAsAlwaysThinking(r Request) *Reply {
	if r.parameters.effort() == "none" {
		return bad("Unsupported value: 'reasoning_effort' does not support 'none' with this model. Supported values are: 'low', 'medium', and 'high'.")
	}
	return refuseAsOpenAI(r)
}

// refuseUnpaired wants each call answered before anything else is said, and no answer without its call.
func refuseUnpaired(r Request) *Reply {
	open := map[string]bool{}
	for _, message := range r.Messages {
		if message.Role == llm.RoleTool && !open[message.ToolCallID] {
			return bad("No tool call found for the result with id %s.", message.ToolCallID)
		}
		if delete(open, message.ToolCallID); message.Role != llm.RoleTool && len(open) > 0 {
			break
		}
		for _, call := range message.ToolCalls {
			open[call.ID] = true
		}
	}
	if len(open) > 0 {
		return bad("No tool output found for a function call.")
	}
	return nil
}

func refuseAsGemini(r Request) *Reply {
	if r.parameters.effort() == "none" {
		return bad("Budget 0 is invalid. This model only works in thinking mode.")
	}
	for _, message := range r.parameters.Messages[max(llm.LastUserMessage(r.Messages), 0):] {
		if len(message.ToolCalls) > 0 && !strings.Contains(string(message.ToolCalls[0].Extra), signature) {
			return bad("Function call is missing a thought_signature in functionCall parts.")
		}
	}
	return refuseUnpaired(r)
}

func signCalls(_ Request, reply Reply) Reply {
	if reply.signed = true; len(reply.ToolCalls) > 0 {
		reply.Finish = "stop"
	}
	return reply
}

func refuseAsOpenRouter(r Request) *Reply {
	wanted := r.parameters.MaxTokens
	if wanted == 0 {
		wanted = 65536
	}
	if wanted > affordable {
		return new(Fail(http.StatusPaymentRequired, fmt.Sprintf(
			"This request requires more credits, or fewer max_tokens. You requested up to %d tokens, but can only afford %d.", wanted, affordable)))
	}
	return refuseUnpaired(r)
}

func refuseAsDeepSeek(r Request) *Reply {
	if strings.Contains(string(r.parameters.Format), "json_schema") {
		return bad("This response_format type is unavailable now")
	}
	for _, message := range r.parameters.Messages {
		lost := len(message.ToolCalls) > 0 && message.Thinking != Thought || message.Thinking == ""
		if message.Role == llm.RoleAssistant && len(r.Tools) > 0 && lost {
			return bad("The `reasoning_content` in the thinking mode must be passed back to the API.")
		}
	}
	return refuseUnpaired(r)
}

func thinkApart(_ Request, reply Reply) Reply {
	reply.Thinking = Thought
	return reply
}

func thinkAloud(r Request, reply Reply) Reply {
	switch {
	case r.parameters.effort() == "none" || reply.Status != 0:
	case r.parameters.Format != nil && !r.IsConsent():
		return Reply{Text: "<think>" + Thought, Finish: "length"}
	default:
		reply.Text = "<think>" + Thought + "</think>\n\n" + reply.Text
	}
	return reply
}
