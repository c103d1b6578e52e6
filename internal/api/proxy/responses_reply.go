package proxy

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"

	"hexis/db"
	"hexis/internal/api"
	"hexis/internal/llm"
)

// modelResponse is a reply in the shape of the Responses API.
type modelResponse struct {
	ID         string         `json:"id"`
	Object     string         `json:"object"`
	Created    int64          `json:"created_at"`
	Model      string         `json:"model"`
	Status     string         `json:"status" jsonschema:"completed or incomplete; in a stream, also in_progress and failed"`
	Output     []outputItem   `json:"output"`
	Incomplete *incomplete    `json:"incomplete_details,omitempty"`
	Error      *api.Error     `json:"error,omitempty"`
	Usage      *responseUsage `json:"usage,omitempty"`
	Warnings   []db.Warning   `json:"warnings,omitempty" jsonschema:"Why memory was degraded, if it was"`
}

type incomplete struct {
	Reason string `json:"reason"`
}

type outputItem struct {
	ID        string       `json:"id"`
	Type      string       `json:"type" jsonschema:"message, function_call, or reasoning, which must be sent back with the calls"`
	Status    string       `json:"status,omitempty"`
	Role      llm.Role     `json:"role,omitempty"`
	Content   []outputPart `json:"content,omitzero"`
	CallID    string       `json:"call_id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments *string      `json:"arguments,omitempty"`
	Summary   []string     `json:"summary,omitzero"`
	Carried   string       `json:"encrypted_content,omitempty"`
}

type outputPart struct {
	Type        string            `json:"type"`
	Text        *string           `json:"text,omitempty"`
	Refusal     string            `json:"refusal,omitempty"`
	Annotations []json.RawMessage `json:"annotations,omitzero"`
}

func textPart(text string) outputPart {
	return outputPart{Type: "output_text", Text: &text, Annotations: []json.RawMessage{}}
}

type responseUsage struct {
	Input        int `json:"input_tokens"`
	Output       int `json:"output_tokens"`
	Total        int `json:"total_tokens"`
	InputDetails struct {
		Cached int `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

type responseEvent struct {
	Type     string         `json:"type"`
	Sequence int            `json:"sequence_number"`
	Response *modelResponse `json:"response,omitempty"`
	*place
	Item      *outputItem `json:"item,omitempty"`
	Part      *outputPart `json:"part,omitempty"`
	Delta     *string     `json:"delta,omitempty"`
	Text      *string     `json:"text,omitempty"`
	Arguments *string     `json:"arguments,omitempty"`
	Logprobs  []float64   `json:"logprobs,omitzero"`
}

type place struct {
	ItemID  string `json:"item_id"`
	Output  int    `json:"output_index"`
	Content int    `json:"content_index"`
}

// responseWriter answers a request to the Responses API. Its events go nowhere unless the request asked for a stream.
type responseWriter struct {
	*outlet

	streams  bool
	response modelResponse
	message  *place // where the text goes, once it has begun
	sequence int
	err      error // the first failure to send
}

func newResponseWriter(out *outlet, request *chatRequest, model string) writer {
	return &responseWriter{outlet: out, streams: request.Stream, response: modelResponse{
		ID: "resp_" + rand.Text(), Object: "response", Created: time.Now().Unix(), Model: model, Status: "in_progress", Output: []outputItem{},
	}}
}

func (r *responseWriter) send(kind string, event responseEvent) {
	if !r.streams || r.err != nil {
		return
	}
	if r.sequence == 0 && kind != "created" {
		opening := r.response
		opening.Status, opening.Output = "in_progress", []outputItem{}
		r.send("created", responseEvent{Response: &opening})
	}
	event.Type, event.Sequence = "response."+kind, r.sequence
	r.sequence++
	r.err = r.stream.Send(event.Type, event)
}

func (r *responseWriter) open(item outputItem) *place {
	at := &place{ItemID: item.ID, Output: len(r.response.Output)}
	r.send("output_item.added", responseEvent{place: at, Item: &item})
	r.response.Output = append(r.response.Output, item)
	return at
}

func (r *responseWriter) done(at *place) {
	r.send("output_item.done", responseEvent{place: at, Item: &r.response.Output[at.Output]})
}

func (r *responseWriter) openMessage() {
	if r.message == nil {
		r.message = r.open(outputItem{ID: "msg_" + rand.Text(), Type: "message", Status: "in_progress", Role: llm.RoleAssistant, Content: []outputPart{}})
		r.send("content_part.added", responseEvent{place: r.message, Part: new(textPart(""))})
	}
}

func (r *responseWriter) text(text string) error {
	r.openMessage()
	r.send("output_text.delta", responseEvent{place: r.message, Delta: &text, Logprobs: []float64{}})
	return r.err
}

func (r *responseWriter) thinking(string) error { return nil }

func (r *responseWriter) fail(failure *api.Error) {
	r.response.Status, r.response.Error = "failed", failure
	r.send("failed", responseEvent{Response: &r.response})
}

func (r *responseWriter) finish(reply llm.Response) error {
	if reply.Message.Content != "" || len(reply.Message.ToolCalls) == 0 {
		r.closeMessage(reply)
	}
	if calls := reply.Message.ToolCalls; len(calls) > 0 {
		r.done(r.open(outputItem{ID: "rs_" + rand.Text(), Type: "reasoning", Summary: []string{}, Carried: carry(calls)}))
	}
	for _, call := range reply.Message.ToolCalls {
		at := r.open(outputItem{ID: "fc_" + rand.Text(), Type: "function_call", Status: "in_progress", CallID: call.ID, Name: call.Name, Arguments: new("")})
		r.send("function_call_arguments.delta", responseEvent{place: at, Delta: &call.Arguments})
		r.send("function_call_arguments.done", responseEvent{place: at, Arguments: &call.Arguments})
		r.response.Output[at.Output].Status, r.response.Output[at.Output].Arguments = "completed", &call.Arguments
		r.done(at)
	}

	used := &responseUsage{Input: reply.Usage.InputTokens, Output: reply.Usage.OutputTokens, Total: reply.Usage.InputTokens + reply.Usage.OutputTokens}
	if json.Unmarshal(reply.Extras.OutputDetails, &used.OutputDetails) != nil {
		used.OutputDetails.Reasoning = 0 // many servers send no details
	}
	used.InputDetails.Cached = reply.Usage.CachedTokens
	r.response.Status, r.response.Usage, r.response.Warnings = "completed", used, r.warnings
	if reply.Truncated {
		r.response.Status, r.response.Incomplete = "incomplete", &incomplete{"max_output_tokens"}
	} else if reply.Filtered {
		r.response.Status, r.response.Incomplete = "incomplete", &incomplete{"content_filter"}
	}
	if !r.streams {
		return api.WriteJSON(r.w, http.StatusOK, r.response)
	}
	r.send(r.response.Status, responseEvent{Response: &r.response}) // it fails only when there is no client left to tell
	return nil
}

func (r *responseWriter) closeMessage(reply llm.Response) {
	r.openMessage()
	part := textPart(reply.Message.Content)
	if reply.Refused {
		part = outputPart{Type: "refusal", Refusal: reply.Message.Content}
	} else {
		r.send("output_text.done", responseEvent{place: r.message, Text: part.Text, Logprobs: []float64{}})
	}
	r.send("content_part.done", responseEvent{place: r.message, Part: &part})
	item := &r.response.Output[r.message.Output]
	item.Status, item.Content = "completed", []outputPart{part}
	r.done(r.message)
}
