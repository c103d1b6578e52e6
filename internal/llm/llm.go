// Package llm calls language models, and evens out their differences. It speaks OpenAI's chat API itself; the subpackages
// messages and responses add two more. The rest of Hexis uses its types, and calls a model only through consent.Gate.
package llm

import (
	"encoding/json"
	"strings"

	"hexis/internal/text"
)

// Role says who a message is from.
type Role string

// The roles.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation.
type Message struct {
	Role       Role       `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`   // of an assistant
	ToolCallID string     `json:"tool_call_id,omitempty"` // of a tool's result
}

// ToolCall is a model's request to run a tool. Store it whole, as JSON: some providers refuse a history that has lost
// their signatures.
type ToolCall struct {
	ID   string `json:"id"` // never empty in a Response
	Name string `json:"name"`
	// Arguments is what the model wrote, which may not be JSON. Nothing at all becomes "{}".
	Arguments string `json:"arguments"`
	// Raw is the provider's own call. Reasoning is the signed thinking of the message that it began, and Thinking that
	// message's reasoning_content. They are echoed to that Provider alone.
	Raw       json.RawMessage `json:"raw,omitempty"`
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
	Thinking  string          `json:"thinking,omitempty"`
	Provider  string          `json:"provider,omitempty"`
}

// ObjectArguments is Arguments if they are a JSON object, and otherwise "{}". Servers that parse the history would refuse
// every later request over one malformed call.
func (call ToolCall) ObjectArguments() string {
	if !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") {
		return "{}"
	}
	return call.Arguments
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"` // a JSON Schema of type object
}

// Request is one call to a model.
type Request struct {
	Messages    []Message
	Tools       []Tool
	MaxTokens   int      // thinking included; 0 leaves it to the provider
	Temperature *float64 // nil leaves it to the provider; dropped for models that refuse it
	// Schema asks for JSON of this shape. Some providers ignore or refuse it, so say it in the prompt too, and read
	// the reply with DecodeJSON.
	Schema json.RawMessage
	// NoThinking asks for as little thinking as the model allows, and OneToolCall for one call at a time. A model may
	// ignore either.
	NoThinking, OneToolCall bool
	// Verbatim holds fields of a client's own request. They are sent as they are, in place of any of the same name.
	Verbatim map[string]json.RawMessage
	// OnText, if set, receives the reply as it is written. An error from it ends the call, and is returned.
	OnText func(text string) error
	// OnThinking, if set beside OnText, receives the thinking in the same way.
	OnThinking func(text string) error
}

// Response is a model's reply. Beside an error, it holds the text that had arrived, and no tool calls.
type Response struct {
	Message   Message // holds no thinking, unless the request was Verbatim
	Thinking  string
	Truncated bool // the reply ran into MaxTokens or the window
	Filtered  bool // the provider's filter stopped the reply
	Refused   bool // the model declined, and the message says why
	Usage     Usage
	Extras    Extras
}

// Whole reports whether the model said all that it meant to, and did not decline.
func (r Response) Whole() bool { return !r.Truncated && !r.Filtered && !r.Refused }

// Extras are parts of a reply that only a proxy's client reads. They are set for a Verbatim request.
type Extras struct {
	Annotations   []json.RawMessage
	Fingerprint   string
	InputDetails  json.RawMessage
	OutputDetails json.RawMessage
}

// Usage is what a call consumed.
type Usage struct {
	InputTokens  int
	OutputTokens int
	Cost         *float64 // in US dollars, where the provider reports it
	Estimated    bool     // the provider gave no counts
	CachedTokens int      // those of InputTokens that the provider read from its cache
}

// windowMargin is the share of a window that is kept free, because a model's own tokenizer may count more tokens than
// text.Tokens does. hexis.plan_context keeps the same share of a thread's budget free.
const windowMargin = 1.0 / 8

// Usable returns how many estimated tokens can safely be put in a number of the model's own.
func Usable(tokens int) int { return int(float64(tokens) * (1 - windowMargin)) }

// Needed is the inverse of Usable: how many of the model's own tokens to allow for a number of estimated ones.
func Needed(estimated int) int { return int(float64(estimated) / (1 - windowMargin)) }

// EstimateTokens guesses what the message takes of a window.
func (m Message) EstimateTokens() int {
	const framing = 4
	tokens := framing + text.Tokens(m.Content)
	for _, call := range m.ToolCalls {
		tokens += framing + text.Tokens(call.Name+call.Arguments+call.Thinking)
	}
	return tokens
}

// EstimateTokens guesses what the messages and tools take of a window.
func (r Request) EstimateTokens() (tokens int) {
	const toolFraming = 12
	for _, message := range r.Messages {
		tokens += message.EstimateTokens()
	}
	for _, tool := range r.Tools {
		tokens += toolFraming + text.Tokens(tool.Name+tool.Description+string(tool.Parameters))
	}
	return tokens
}
