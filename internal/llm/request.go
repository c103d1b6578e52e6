package llm

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	openai "github.com/sashabaranov/go-openai"
)

// wireRequest is the part of a request that go-openai can express. amend adds the rest, and the model: go-openai
// would refuse some requests by a list of models' names, where only the provider knows.
func (p *plan) wireRequest() openai.ChatCompletionRequest {
	request := p.adapted()
	wire := openai.ChatCompletionRequest{ReasoningEffort: p.effort()}
	for _, tool := range request.Tools {
		wire.Tools = append(wire.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters,
		}})
	}
	if request.OneToolCall {
		wire.ParallelToolCalls = false
	}
	if request.Schema != nil {
		wire.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "answer", Schema: request.Schema, Strict: IsStrict(request.Schema)},
		}
	}
	return wire
}

// amend writes into an encoded request what go-openai would drop: a temperature of 0, empty content and signatures.
func (c *Client) amend(body []byte, p *plan) ([]byte, error) {
	var fields object
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	request := p.adapted()
	fields.set("model", c.model)
	if own := p.quirks.Sampling; own.TopP > 0 && !p.isProxied() {
		fields.set("temperature", own.Temperature)
		fields.set("top_p", own.TopP)
	}
	if request.Temperature != nil {
		fields.set("temperature", *request.Temperature)
	}
	if request.MaxTokens > 0 {
		fields.set(p.maxTokensField(), request.MaxTokens)
	}
	fields.set("messages", p.wireMessages(request.Messages))
	maps.Copy(fields, request.Verbatim)
	return json.Marshal(fields)
}

// OpenAI has renamed the field. Ollama reads only the old name, whatever the model is called.
func (p *plan) maxTokensField() string {
	if p.provider == OpenAI || p.quirks.NewMaxTokensField {
		return "max_completion_tokens"
	}
	return "max_tokens"
}

type wireMessage struct {
	Role       Role            `json:"role"`
	Content    *string         `json:"content"`
	ToolCalls  []object        `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	Reasoning  json.RawMessage `json:"reasoning_details,omitempty"`
	Thinking   string          `json:"reasoning_content,omitempty"`
}

type wireFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (p *plan) wireMessages(messages []Message) []wireMessage {
	wire := make([]wireMessage, 0, len(messages))
	for _, message := range messages {
		next := wireMessage{Role: message.Role, ToolCallID: message.ToolCallID}
		switch {
		case strings.TrimSpace(message.Content) != "":
			next.Content = &message.Content
		case message.Role == RoleTool:
			next.Content = new(NoOutput)
		case len(message.ToolCalls) == 0:
			continue // Ollama and Anthropic refuse an empty message
		}
		for _, call := range message.ToolCalls {
			if cmp.Or(call.Provider, p.provider) != p.provider {
				call.Raw, call.Reasoning, call.Thinking = nil, nil, ""
			}
			if isSet(call.Reasoning) {
				next.Reasoning = call.Reasoning
			}
			next.Thinking, call.Arguments = cmp.Or(next.Thinking, call.Thinking), call.ObjectArguments()
			next.ToolCalls = append(next.ToolCalls, call.wire())
		}
		if p.quirks.NeedsThinkingBack && message.Role == RoleAssistant {
			next.Thinking = cmp.Or(next.Thinking, " ") // a plain reply's thinking is not kept
		}
		wire = append(wire, next)
	}
	return wire
}

// NoOutput is sent for a tool's empty result, which some providers refuse.
const NoOutput = "(no output)"

// wire lays the call over the provider's own, whose other fields stay as they came.
func (call ToolCall) wire() object {
	var fields object
	if json.Unmarshal(call.Raw, &fields) != nil || fields == nil {
		fields = object{}
	}
	delete(fields, "index")
	fields.set("id", call.ID)
	if fields.text("type") == customTool {
		fields.set(customTool, map[string]string{"name": call.Name, "input": call.Arguments})
		return fields
	}
	fields.set("type", openai.ToolTypeFunction)
	fields.set("function", wireFunction{call.Name, call.Arguments})
	return fields
}

// An object is JSON whose unknown fields must survive.
type object map[string]json.RawMessage

func (o object) set(name string, value any) { o[name] = Encode(value) }

func (o object) text(name string) string { return asText(o[name]) }

// asText returns a value that is a string, or "".
func asText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return ""
	}
	return text
}

// Encode is for values made of text, numbers and JSON that has been parsed once. Any other becomes null.
func Encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		return json.RawMessage("null")
	}
	return encoded
}
