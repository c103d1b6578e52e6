package llmtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"

	"hexis/internal/llm"
)

// readResponses reads a request to OpenAI's Responses API, which here stores nothing.
func readResponses(request *Request) error {
	request.API = llm.ResponsesAPI
	var sent struct {
		Tools []struct{ Name string }
		Input []struct {
			Type, Content, Name, Arguments, Output string
			Role                                   llm.Role
			CallID                                 string `json:"call_id"`
			Encrypted                              string `json:"encrypted_content"`
			Summary                                []json.RawMessage
		}
	}
	err := json.Unmarshal([]byte(request.Body), &sent)
	for _, tool := range sent.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	for _, item := range sent.Input {
		switch item.Type {
		case "reasoning":
			if item.Encrypted != signature || item.Summary == nil {
				return errors.New("the encrypted content could not be verified")
			}
		case "function_call":
			request.addCall(llm.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		case "function_call_output":
			request.Messages = append(request.Messages, llm.Message{Role: llm.RoleTool, ToolCallID: item.CallID, Content: item.Output})
		default:
			request.Messages = append(request.Messages, llm.Message{Role: item.Role, Content: item.Content})
		}
	}
	return err
}

func (reply Reply) writeResponses(w http.ResponseWriter, r *http.Request, request Request) {
	if reply.Status != 0 || reply.Raw != "" {
		reply.write(w, r, request)
		return
	}
	send := events(w)
	send("response.created", fields{"response": fields{"status": "in_progress", "error": nil}})
	send("response.reasoning_summary_text.delta", fields{"delta": Thought})
	send("response.output_item.done", fields{"item": fields{"type": "reasoning", "id": "rs_1", "summary": []fields{}, "encrypted_content": signature}})
	send("response.output_text.delta", fields{"delta": reply.Text})
	status, ending := "completed", fields{"usage": fields{
		"input_tokens": InputTokens, "output_tokens": OutputTokens, "input_tokens_details": fields{"cached_tokens": CachedTokens},
	}}
	if reply.Finish != "" {
		status, ending["incomplete_details"] = "incomplete", fields{"reason": reply.Finish}
	}
	for _, call := range reply.ToolCalls {
		send("response.output_item.done", fields{"item": fields{
			"type": "function_call", "id": "fc_1", "status": status, "call_id": cmp.Or(call.ID, "call_"+rand.Text()), "name": call.Name, "arguments": call.Arguments,
		}})
	}
	if ending["status"] = status; !reply.Cut {
		send("response."+status, fields{"response": ending})
	}
}
