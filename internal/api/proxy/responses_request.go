package proxy

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"hexis/db"
	"hexis/internal/api"
	"hexis/internal/llm"
)

// responsesRequest is what the proxy reads of a request to the Responses API. It becomes a chatRequest.
type responsesRequest struct {
	Input             json.RawMessage `json:"input" jsonschema:"A text, or a list of messages, function calls and their outputs"`
	Instructions      string          `json:"instructions,omitempty"`
	User              *string         `json:"user,omitempty" jsonschema:"The scope. Without it or safety_identifier, the owner's"` // only described here
	Stream            bool            `json:"stream,omitempty"`
	MaxOutputTokens   int32           `json:"max_output_tokens,omitempty"`
	Temperature       *float64        `json:"temperature,omitempty"`
	TopP              *float64        `json:"top_p,omitempty"`
	Tools             []object        `json:"tools,omitempty" jsonschema:"Only functions"`
	ToolChoice        json.RawMessage `json:"tool_choice,omitempty"`
	ParallelToolCalls *bool           `json:"parallel_tool_calls,omitempty"`
	Text              struct {
		Format object `json:"format,omitempty"`
	} `json:"text,omitzero"`
	Reasoning struct {
		Effort string `json:"effort,omitempty"`
	} `json:"reasoning,omitzero"`
}

// statefulFields name what OpenAI would keep between requests.
type statefulFields struct {
	PreviousResponseID string `json:"previous_response_id"`
	Conversation       any    `json:"conversation"`
	Prompt             any    `json:"prompt"`
	Background         bool   `json:"background"`
}

type inputItem struct {
	Type      string          `json:"type"`
	Role      llm.Role        `json:"role"`
	Content   json.RawMessage `json:"content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments string          `json:"arguments"`
	Output    json.RawMessage `json:"output"`
	Carried   string          `json:"encrypted_content"`
}

// chatBody is a request to the chat API.
type chatBody struct {
	Messages          []*chatMessage  `json:"messages"`
	Stream            bool            `json:"stream,omitempty"`
	MaxTokens         int32           `json:"max_tokens,omitempty"`
	Temperature       *float64        `json:"temperature,omitempty"`
	TopP              *float64        `json:"top_p,omitempty"`
	Tools             []object        `json:"tools,omitempty"`
	ToolChoice        json.RawMessage `json:"tool_choice,omitempty"`
	ParallelToolCalls *bool           `json:"parallel_tool_calls,omitempty"`
	Format            object          `json:"response_format,omitempty"`
	Effort            string          `json:"reasoning_effort,omitempty"`
}

type chatMessage struct {
	Role       llm.Role          `json:"role"`
	Content    json.RawMessage   `json:"content"`
	ToolCalls  []json.RawMessage `json:"tool_calls,omitempty"`
	ToolCallID string            `json:"tool_call_id,omitempty"`
	Reasoning  json.RawMessage   `json:"reasoning_details,omitempty"`
	Thinking   string            `json:"reasoning_content,omitempty"`
}

// carriedPrefix marks a reasoning item that holds a reply's calls as the provider wrote them. Some providers need their
// signatures back, and the Responses API has no other place for those.
const carriedPrefix = "hexis:"

func carry(calls []llm.ToolCall) string {
	return carriedPrefix + base64.StdEncoding.EncodeToString(llm.Encode(calls))
}

func readResponsesRequest(r *http.Request) (*chatRequest, error) {
	var sent struct {
		responsesRequest
		statefulFields
	}
	if err := api.ReadJSON(r, &sent); err != nil {
		return nil, err
	}
	if sent.PreviousResponseID != "" || sent.Conversation != nil || sent.Prompt != nil || sent.Background {
		return nil, db.Invalid("Send the whole history as input.", "previous_response_id, conversation, prompt and background are not supported, as no response is kept")
	}
	body := chatBody{Stream: sent.Stream, MaxTokens: sent.MaxOutputTokens, Temperature: sent.Temperature, TopP: sent.TopP, Effort: sent.Reasoning.Effort}
	if err := body.addTools(sent.responsesRequest); err != nil {
		return nil, err
	}
	if format := sent.Text.Format; typeOf(format) == "json_schema" {
		body.Format = nested(format)
	} else if typeOf(format) == "json_object" {
		body.Format = format
	}
	if sent.Instructions != "" {
		body.Messages = append(body.Messages, &chatMessage{Role: llm.RoleSystem, Content: llm.Encode(sent.Instructions)})
	}
	if err := body.addInput(sent.Input); err != nil {
		return nil, err
	}
	return parseChatRequest(llm.Encode(body))
}

func typeOf(fields object) string { return strings.Trim(string(fields["type"]), `"`) }

// nested moves an object's fields under the name of its type, as the chat API has them.
func nested(flat object) object {
	inner := object{}
	for name, value := range flat {
		if name != "type" && string(value) != "null" {
			inner[name] = value
		}
	}
	return object{"type": flat["type"], typeOf(flat): llm.Encode(inner)}
}

func (b *chatBody) addTools(sent responsesRequest) error {
	for i, tool := range sent.Tools {
		if typeOf(tool) != "function" {
			return db.Invalid("Give only functions, which the client runs.", "tools[%d] has the type %.40q", i, typeOf(tool))
		}
		b.Tools, b.ParallelToolCalls, b.ToolChoice = append(b.Tools, nested(tool)), sent.ParallelToolCalls, sent.ToolChoice
	}
	var named object
	if json.Unmarshal(b.ToolChoice, &named) == nil && named != nil {
		b.ToolChoice = llm.Encode(nested(named))
	}
	return nil
}

func (b *chatBody) addInput(input json.RawMessage) error {
	items := []inputItem{{Role: llm.RoleUser, Content: input}}
	if !strings.HasPrefix(string(input), `"`) {
		var counted messageCount
		if json.Unmarshal(input, &counted) == nil && counted.total > maxMessages {
			return errMessageCount(counted.total)
		}
		if items = nil; json.Unmarshal(input, &items) != nil || len(items) == 0 {
			return db.Invalid(`Give a text, or a list such as [{"role": "user", "content": "Hello"}].`, "input is missing, empty or cannot be read")
		}
	}
	carried := map[string]llm.ToolCall{}
	for i, item := range items {
		switch item.Type {
		case "", "message":
			b.Messages = append(b.Messages, &chatMessage{Role: item.Role, Content: chatContent(item.Content)})
		case "function_call_output":
			b.Messages = append(b.Messages, &chatMessage{Role: llm.RoleTool, ToolCallID: item.CallID, Content: chatContent(item.Output)})
		case "function_call":
			b.addCall(item, carried[item.CallID])
		case "reasoning":
			for _, call := range uncarry(item.Carried) {
				carried[call.ID] = call
			}
		default:
			return db.Invalid("Give messages, function calls and their outputs.", "input[%d] has the type %.40q", i, item.Type)
		}
	}
	return nil
}

// uncarry returns nothing for OpenAI's own reasoning items, which no other API can read.
func uncarry(content string) (calls []llm.ToolCall) {
	encoded, isOurs := strings.CutPrefix(content, carriedPrefix)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if !isOurs || err != nil || json.Unmarshal(decoded, &calls) != nil {
		return nil
	}
	return calls
}

func (b *chatBody) addCall(item inputItem, original llm.ToolCall) {
	if len(b.Messages) == 0 || b.Messages[len(b.Messages)-1].Role != llm.RoleAssistant {
		b.Messages = append(b.Messages, &chatMessage{Role: llm.RoleAssistant})
	}
	var fields object
	if json.Unmarshal(original.Raw, &fields) != nil || fields == nil {
		fields = object{}
	}
	fields["id"], fields["type"] = llm.Encode(item.CallID), llm.Encode("function")
	fields["function"] = llm.Encode(calledFunction{item.Name, item.Arguments})
	last := b.Messages[len(b.Messages)-1]
	if last.ToolCalls = append(last.ToolCalls, llm.Encode(fields)); len(last.ToolCalls) == 1 {
		last.Reasoning, last.Thinking = original.Reasoning, original.Thinking
	}
}

// chatContent renames a list's parts. What it cannot read is left for parseChatRequest or the model to refuse.
func chatContent(content json.RawMessage) json.RawMessage {
	var parts []object
	if json.Unmarshal(content, &parts) != nil || parts == nil {
		return content
	}
	for i, part := range parts {
		switch typeOf(part) {
		case "input_text", "output_text":
			parts[i] = object{"type": llm.Encode("text"), "text": part["text"]}
		case "input_image":
			parts[i] = nested(object{"type": llm.Encode("image_url"), "url": part["image_url"], "detail": llm.Encode(part["detail"])})
		case "input_file":
			part["type"] = llm.Encode("file")
			parts[i] = nested(part)
		}
	}
	if len(parts) == 1 && typeOf(parts[0]) == "text" { // not every server takes a list from an assistant or a tool
		return parts[0]["text"]
	}
	return llm.Encode(parts)
}
