package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"hexis/db"
	"hexis/internal/api"
	"hexis/internal/llm"
)

const maxMessages = 20_000

// An object is JSON whose unknown fields must reach the model.
type object = map[string]json.RawMessage

// chatRequest is the part of a client's request that the proxy reads.
type chatRequest struct {
	Messages      []message `json:"messages"`
	User          *string   `json:"user,omitempty" jsonschema:"The scope. Without it or safety_identifier, the owner's"` // only described here: see api.ScopeOf
	Stream        bool      `json:"stream,omitempty"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage,omitempty"`
	} `json:"stream_options,omitzero"`
	MaxTokens           int32    `json:"max_tokens,omitempty"`
	MaxCompletionTokens int32    `json:"max_completion_tokens,omitempty"`
	Temperature         *float64 `json:"temperature,omitempty"`
	N                   int      `json:"n,omitempty" jsonschema:"Only 1"`
	Logprobs            bool     `json:"logprobs,omitempty" jsonschema:"Only false"`

	fields   object
	verbatim []object // the messages
}

// ownFields are not sent on as they came: the model's client writes them as its provider needs, or they are private.
var ownFields = []string{"model", "user", "stream", "stream_options", "max_tokens", "max_completion_tokens", "temperature"}

type message struct {
	Role       llm.Role        `json:"role"`
	Content    json.RawMessage `json:"content,omitempty" jsonschema:"Text, or a list of parts"`
	Name       string          `json:"name,omitempty"`
	ToolCalls  []toolCall      `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`

	text string
}

type toolCall struct {
	ID       string         `json:"id"`
	Function calledFunction `json:"function,omitzero"`
	Custom   struct {
		Name  string `json:"name"`
		Input string `json:"input"`
	} `json:"custom,omitzero"`
}

type calledFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (m message) isInstruction() bool { return m.Role == llm.RoleSystem || m.Role == "developer" }

func readChatRequest(r *http.Request) (*chatRequest, error) {
	body, err := api.ReadBody(r)
	if err != nil {
		return nil, err
	}
	return parseChatRequest(body)
}

func parseChatRequest(body []byte) (*chatRequest, error) {
	// They are counted first, as even an empty message takes a hundred bytes once decoded.
	var counted struct {
		Messages messageCount `json:"messages"`
	}
	if err := api.DecodeJSON(body, &counted); err != nil {
		return nil, err
	}
	if counted.Messages.lists > 1 { // the decoder would merge them, while the model is sent only one
		return nil, db.Invalid("Send one list.", "the body has the key messages more than once")
	}
	if counted.Messages.total > maxMessages {
		return nil, errMessageCount(counted.Messages.total)
	}
	request := &chatRequest{}
	if err := cmp.Or(api.DecodeJSON(body, request), api.DecodeJSON(body, &request.fields)); err != nil {
		return nil, err
	}
	switch {
	case request.fields["messages"] == nil || len(request.Messages) == 0:
		return nil, errMessageCount(len(request.Messages))
	case request.N > 1 || request.Logprobs:
		return nil, db.Invalid("Leave them out.", "n and logprobs are not supported, as one reply's words are all that is kept")
	case request.fields["functions"] != nil:
		return nil, db.Invalid("Give them as tools.", "functions, the older form of tools, is not supported")
	}
	for i := range request.Messages {
		if problem := request.Messages[i].read(); problem != "" {
			return nil, db.Invalid("Give each message the role system, developer, user, assistant or tool, and text or a list of parts as its content.",
				"messages[%d] %s", i, problem)
		}
	}
	if err := api.DecodeJSON(request.fields["messages"], &request.verbatim); err != nil {
		return nil, err
	}
	return request, nil
}

type messageCount struct{ lists, total int }

func (c *messageCount) UnmarshalJSON(list []byte) error {
	var messages []skipped
	err := json.Unmarshal(list, &messages)
	c.lists, c.total = c.lists+1, c.total+len(messages)
	return err
}

// skipped stands for any JSON value, and takes no memory.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func errMessageCount(count int) error {
	return db.Invalid(fmt.Sprintf(`Send from 1 to %d, such as "messages": [{"role": "user", "content": "Hello"}].`, maxMessages),
		"there are %d messages", count)
}

// read fills in the message's text, or says what is wrong with it. A part that is not text leaves only its type.
func (m *message) read() (problem string) {
	if !m.isInstruction() && m.Role != llm.RoleUser && m.Role != llm.RoleAssistant && m.Role != llm.RoleTool {
		return fmt.Sprintf("has the role %.40q", m.Role)
	}
	if m.Content == nil || json.Unmarshal(m.Content, &m.text) == nil {
		return ""
	}
	var parts []part
	if json.Unmarshal(m.Content, &parts) != nil {
		return fmt.Sprintf("has the content %.40s", m.Content)
	}
	lines := make([]string, len(parts))
	for i, part := range parts {
		if lines[i] = part.Text; part.Type != "text" {
			lines[i] = "[" + part.Type + "]"
		}
	}
	m.text = strings.Join(lines, "\n")
	return ""
}

// history is what was said, less the client's instructions.
func (r *chatRequest) history() []llm.Message {
	var history []llm.Message
	for _, sent := range r.Messages {
		if sent.isInstruction() {
			continue
		}
		said := llm.Message{Role: sent.Role, Content: sent.text, ToolCallID: sent.ToolCallID}
		for _, call := range sent.ToolCalls {
			said.ToolCalls = append(said.ToolCalls, llm.ToolCall{
				ID: call.ID, Name: cmp.Or(call.Function.Name, call.Custom.Name), Arguments: cmp.Or(call.Function.Arguments, call.Custom.Input),
			})
		}
		history = append(history, said)
	}
	return history
}

// asked is the place of the last thing that the user said, or -1.
func (r *chatRequest) asked() int {
	for place, sent := range slices.Backward(r.Messages) {
		if sent.Role == llm.RoleUser && strings.TrimSpace(sent.text) != "" {
			return place
		}
	}
	return -1
}

func (r *chatRequest) question() string {
	if place := r.asked(); place >= 0 {
		return r.Messages[place].text
	}
	return ""
}

// forwarded is the request for the model. The memories change with each question, so they go just before it, and all that
// is earlier stays as the client sent it, for the provider's cache.
func (r *chatRequest) forwarded(memories string) llm.Request {
	fields, messages := maps.Clone(r.fields), slices.Clone(r.verbatim)
	for _, name := range ownFields {
		delete(fields, name)
	}
	if place := r.asked(); memories != "" && place >= 0 {
		messages[place] = maps.Clone(messages[place])
		var parts []json.RawMessage
		if json.Unmarshal(r.Messages[place].Content, &parts) == nil {
			messages[place]["content"] = llm.Encode(slices.Insert(parts, 0, llm.Encode(part{"text", memories})))
		} else {
			messages[place]["content"] = llm.Encode(memories + "\n\n" + r.Messages[place].text)
		}
	}
	fields["messages"] = llm.Encode(messages)
	return llm.Request{
		Verbatim: fields, MaxTokens: max(0, int(cmp.Or(r.MaxCompletionTokens, r.MaxTokens))), Temperature: r.Temperature,
		Messages: append(r.history(), llm.Message{Content: memories}), // only to estimate the usage, if the provider reports none
	}
}
