package llmtest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"hexis/internal/llm"
)

type block struct {
	Type, Text, ID, Name, Signature string
	Input                           json.RawMessage
	ToolUseID                       string `json:"tool_use_id"`
	Content                         []block
}

type messagesRequest struct {
	System   []block
	Tools    []struct{ Name string }
	Messages []struct {
		Role    llm.Role
		Content []block
	}
	Thinking struct{ Type string }
	Output   struct{ Format json.RawMessage } `json:"output_config"`
}

// readMessages reads a request to Anthropic's Messages API.
func readMessages(request *Request) error {
	request.API = llm.MessagesAPI
	sent := &request.anthropic
	err := json.Unmarshal([]byte(request.Body), sent)
	for _, tool := range sent.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	for _, part := range sent.System {
		request.Messages = append(request.Messages, llm.Message{Role: llm.RoleSystem, Content: part.Text})
	}
	for _, message := range sent.Messages {
		for _, part := range message.Content {
			switch part.Type {
			case "text":
				request.Messages = append(request.Messages, llm.Message{Role: message.Role, Content: part.Text})
			case "tool_use":
				request.addCall(llm.ToolCall{ID: part.ID, Name: part.Name, Arguments: string(part.Input)})
			case "tool_result":
				for _, result := range part.Content {
					request.Messages = append(request.Messages, llm.Message{Role: llm.RoleTool, ToolCallID: part.ToolUseID, Content: result.Text})
				}
			}
		}
	}
	return err
}

func (r *Request) addCall(call llm.ToolCall) {
	if len(r.Messages) == 0 || r.Last().Role != llm.RoleAssistant {
		r.Messages = append(r.Messages, llm.Message{Role: llm.RoleAssistant})
	}
	last := &r.Messages[len(r.Messages)-1]
	last.ToolCalls = append(last.ToolCalls, call)
}

// binding is the signature of thinking that follows this many of the request's messages.
func (sent messagesRequest) binding(messages int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(encode(fields{"system": sent.System, "messages": sent.Messages[:messages]}))))
}

var (
	schemaLimit = regexp.MustCompile(`"(max|min)(Length|Items|imum)":\d`)
	toolUseID   = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
)

func refuseAsAnthropic(r Request) *Reply {
	switch sent := r.anthropic; {
	case r.Header.Get("Anthropic-Workspace-Id") != Workspace:
		return bad("anthropic-workspace-id is required when authenticating with an identity-linked API key; send the id of the workspace this request acts in.")
	case r.parameters.Temperature != nil && *r.parameters.Temperature != 1:
		return bad("`temperature` is deprecated for this model.")
	case r.API == "": // its OpenAI-compatible layer
		return nil
	case r.Header.Get("Anthropic-Version") == "" || r.parameters.MaxTokens == 0:
		return bad("anthropic-version and max_tokens are required")
	case sent.Thinking.Type == "disabled":
		return bad(`"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`)
	case schemaLimit.Match(sent.Output.Format):
		return bad("output_config.format.schema: property '%s' is not supported", schemaLimit.Find(sent.Output.Format))
	case strings.Count(r.Body, `"cache_control":`) > 4:
		return bad("A maximum of 4 blocks with cache_control may be provided.")
	case len(sent.Messages) == 0 || sent.Messages[0].Role != llm.RoleUser || sent.Messages[len(sent.Messages)-1].Role != llm.RoleUser:
		return bad("The conversation must begin and end with a user message.")
	}
	return cmp.Or(r.anthropic.refuseBlocks(), refuseUnpaired(r))
}

func (sent messagesRequest) refuseBlocks() *Reply {
	for i, message := range sent.Messages {
		for j, part := range message.Content {
			switch {
			case part.Type == "text" && strings.TrimSpace(part.Text) == "":
				return bad("messages: text content blocks must contain non-whitespace text")
			case part.Type == "tool_use" && !toolUseID.MatchString(part.ID):
				return bad("messages.%d.content.%d.tool_use.id: String should match pattern '%s'", i, j, toolUseID)
			case part.Type == "thinking" && part.Signature != sent.binding(i):
				return bad("messages.%d.content.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", i, j)
			}
		}
	}
	return nil
}

// events begins a stream, and returns the function that sends each of its named events.
func events(w http.ResponseWriter) func(kind string, event fields) {
	w.Header().Set("Content-Type", "text/event-stream")
	return func(kind string, event fields) {
		event["type"] = kind
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(event))
	}
}

func (reply Reply) writeMessages(w http.ResponseWriter, r *http.Request, request Request) {
	if reply.Status != 0 || reply.Raw != "" {
		reply.write(w, r, request)
		return
	}
	send, index := events(w), 0
	sendBlock := func(start fields, deltas ...fields) {
		send("content_block_start", fields{"index": index, "content_block": start})
		for _, delta := range deltas {
			send("content_block_delta", fields{"index": index, "delta": delta})
		}
		send("content_block_stop", fields{"index": index})
		index++
	}
	used := fields{"input_tokens": InputTokens, "output_tokens": 1}
	if strings.Contains(request.Body, `"cache_control":`) {
		used = fields{"input_tokens": 1, "cache_read_input_tokens": CachedTokens, "cache_creation_input_tokens": InputTokens - CachedTokens - 1}
	}
	send("message_start", fields{"message": fields{"role": "assistant", "content": []fields{}, "usage": used}})
	sendBlock(fields{"type": "thinking", "thinking": "", "signature": ""}, fields{"type": "thinking_delta", "thinking": Thought},
		fields{"type": "signature_delta", "signature": request.anthropic.binding(len(request.anthropic.Messages))})
	if reply.Text != "" {
		sendBlock(fields{"type": "text", "text": ""}, fields{"type": "text_delta", "text": reply.Text})
	}
	reason := "end_turn"
	for _, call := range reply.ToolCalls {
		reason = "tool_use"
		sendBlock(fields{"type": "tool_use", "id": cmp.Or(call.ID, "toolu_"+rand.Text()), "name": call.Name, "input": fields{}},
			fields{"type": "input_json_delta", "partial_json": call.Arguments})
	}
	if !reply.Cut {
		send("message_delta", fields{"delta": fields{"stop_reason": cmp.Or(reply.Finish, reason)}, "usage": fields{"output_tokens": OutputTokens}})
		send("message_stop", fields{})
	}
}
