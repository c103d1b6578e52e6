package proxy

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"hexis/db"
	"hexis/internal/api"
	"hexis/internal/llm"
)

// warningHeader carries warnings to clients that drop the fields they do not know.
const warningHeader = "Hexis-Warning"

// completion is a whole reply, or one chunk of a stream.
type completion struct {
	ID          string       `json:"id"`
	Object      string       `json:"object"`
	Created     int64        `json:"created"`
	Model       string       `json:"model"`
	Choices     []choice     `json:"choices"`
	Fingerprint string       `json:"system_fingerprint,omitempty"`
	Usage       *usage       `json:"usage,omitempty"`
	Warnings    []db.Warning `json:"warnings,omitempty" jsonschema:"Why memory was degraded, if it was"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *spoken `json:"message,omitempty"`
	Delta        *spoken `json:"delta,omitempty" jsonschema:"In a stream, instead of message"`
	FinishReason *string `json:"finish_reason"`
}

type spoken struct {
	Role        llm.Role          `json:"role,omitempty"`
	Content     *string           `json:"content"`
	ToolCalls   []object          `json:"tool_calls,omitempty"`
	Reasoning   json.RawMessage   `json:"reasoning_details,omitempty"` // some providers need it back with the tools' results
	Thinking    string            `json:"reasoning_content,omitempty"`
	Refusal     string            `json:"refusal,omitempty"`
	Annotations []json.RawMessage `json:"annotations,omitempty"`
}

type usage struct {
	Input         int             `json:"prompt_tokens"`
	Output        int             `json:"completion_tokens"`
	Total         int             `json:"total_tokens"`
	InputDetails  json.RawMessage `json:"prompt_tokens_details,omitempty"`
	OutputDetails json.RawMessage `json:"completion_tokens_details,omitempty"`
}

// An outlet is where a reply goes, in either API's shape.
type outlet struct {
	w        http.ResponseWriter
	stream   *api.EventStream
	warnings []db.Warning
}

func (o *outlet) warn(warnings ...db.Warning) {
	for _, warning := range warnings {
		if !slices.Contains(o.warnings, warning) {
			o.warnings = append(o.warnings, warning)
			o.w.Header().Add(warningHeader, strconv.QuoteToASCII(warning.Message))
		}
	}
}

// replyWriter answers a request to the chat API.
type replyWriter struct {
	*outlet

	request *chatRequest
	frame   completion // what every chunk repeats
}

func newReplyWriter(out *outlet, request *chatRequest, model string) writer {
	frame := completion{ID: "chatcmpl-" + rand.Text(), Object: "chat.completion", Created: time.Now().Unix(), Model: model}
	if request.Stream {
		frame.Object += ".chunk"
	}
	return &replyWriter{outlet: out, request: request, frame: frame}
}

func (r *replyWriter) text(text string) error { return r.send(spoken{Content: &text}) }

func (r *replyWriter) thinking(text string) error { return r.send(spoken{Thinking: text}) }

func (r *replyWriter) fail(failure *api.Error) {
	_ = r.stream.Send("", map[string]*api.Error{"error": failure}) // it fails only when there is no client left to tell
}

func (r *replyWriter) send(delta spoken) error {
	if !r.stream.Begun() {
		delta.Role = llm.RoleAssistant
	}
	chunk := r.frame
	chunk.Choices = []choice{{Delta: &delta}}
	return r.stream.Send("", chunk)
}

func (r *replyWriter) finish(response llm.Response) error {
	said, reason := spoken{Annotations: response.Extras.Annotations}, "stop"
	if response.Refused {
		said.Refusal = response.Message.Content
	}
	for i, call := range response.Message.ToolCalls {
		var fields object
		if err := json.Unmarshal(call.Raw, &fields); err != nil {
			return err
		}
		if r.request.Stream {
			fields["index"] = json.RawMessage(strconv.Itoa(i))
		}
		if call.Reasoning != nil {
			said.Reasoning = call.Reasoning
		}
		said.ToolCalls, reason = append(said.ToolCalls, fields), "tool_calls"
	}
	if response.Truncated {
		reason = "length"
	} else if response.Filtered {
		reason = "content_filter"
	}
	used, extras := response.Usage, response.Extras
	r.frame.Fingerprint = extras.Fingerprint
	last := r.frame
	last.Usage = &usage{used.InputTokens, used.OutputTokens, used.InputTokens + used.OutputTokens, extras.InputDetails, extras.OutputDetails}
	last.Warnings = r.warnings
	if r.request.Stream {
		_ = r.endStream(said, reason, last) // it fails only when there is no client left to tell
		return nil
	}
	said.Role, said.Thinking = llm.RoleAssistant, response.Thinking
	if !response.Refused && (response.Message.Content != "" || said.ToolCalls == nil) {
		said.Content = &response.Message.Content
	}
	last.Choices = []choice{{Message: &said, FinishReason: &reason}}
	return api.WriteJSON(r.w, http.StatusOK, last)
}

// endStream sends each tool call whole, because some providers send pieces without an index or an id.
func (r *replyWriter) endStream(rest spoken, reason string, last completion) error {
	if rest.ToolCalls != nil || rest.Refusal != "" || rest.Annotations != nil || !r.stream.Begun() {
		if err := r.send(rest); err != nil {
			return err
		}
	}
	tally := r.frame
	tally.Choices, tally.Usage = []choice{}, last.Usage
	last.Choices, last.Usage = []choice{{Delta: &spoken{}, FinishReason: &reason}}, nil
	chunks := []completion{last}
	if r.request.StreamOptions.IncludeUsage {
		chunks = append(chunks, tally)
	}
	for _, chunk := range chunks {
		if err := r.stream.Send("", chunk); err != nil {
			return err
		}
	}
	return r.stream.Write("data: [DONE]\n\n")
}
