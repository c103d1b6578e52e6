package llmtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"hexis/internal/llm"
)

// The usage that every whole reply reports.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// Reply is one answer of the server's, streamed or plain as the request asks.
type Reply struct {
	Text      string
	Thinking  string         // sent apart from the text
	ToolCalls []llm.ToolCall // an empty ID is filled in
	Finish    string         // "length", say; by default what fits
	Cost      float64        // reported if not 0

	Status     int    // not 0: fail with this status, and Text as the message
	RetryAfter string // that header
	Cut        bool   // send the text and calls, and then stop without finishing
	Hang       bool   // send the text of a stream, and then wait until the client leaves
	Raw        string // send exactly this body: as a stream if it has a line that begins "data:"

	signed bool // its calls carry Gemini's signature
}

// Say replies with text.
func Say(text string) Reply { return Reply{Text: text} }

// CallTool replies with one tool call. The arguments need not be valid JSON.
func CallTool(name, arguments string) Reply {
	return Reply{ToolCalls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
}

// Fail replies with an error, and asks for the shortest of waits, so that retries take no time.
func Fail(status int, message string) Reply {
	return Reply{Status: status, Text: message, RetryAfter: "0.001"}
}

type fields map[string]any

func (reply Reply) write(w http.ResponseWriter, r *http.Request, request Request) {
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	switch {
	case reply.Raw != "":
		if strings.Contains("\n"+reply.Raw, "\ndata:") {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
		fmt.Fprint(w, reply.Raw)
	case reply.Status != 0:
		writeJSON(w, reply.Status, fields{"error": fields{"message": reply.Text}})
	case request.Stream:
		reply.stream(w, r)
	case reply.Hang:
		<-r.Context().Done()
	case reply.Cut:
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, `{"choices": [`)
	default:
		var calls []fields
		for i, call := range reply.ToolCalls {
			calls = append(calls, reply.wireCall(i, call, call.Arguments))
		}
		message := fields{"role": "assistant", "content": reply.Text, "tool_calls": calls}
		if reply.Thinking != "" {
			message["reasoning_content"] = reply.Thinking
		}
		writeJSON(w, http.StatusOK, fields{"choices": []fields{{"message": message, "finish_reason": reply.finish()}}, "usage": reply.usage()})
	}
}

func (reply Reply) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event fields) {
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
		_ = http.NewResponseController(w).Flush() // a client may leave
	}
	sendDelta := func(delta fields) { send(fields{"choices": []fields{{"delta": delta}}}) }

	sendDelta(fields{"role": "assistant"})
	if reply.Thinking != "" {
		sendDelta(fields{"reasoning_content": reply.Thinking})
	}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		sendDelta(fields{"content": word})
	}
	for i, call := range reply.ToolCalls {
		sendDelta(fields{"tool_calls": []fields{reply.wireCall(i, call, "")}})
		for piece := range strings.SplitAfterSeq(call.Arguments, ":") {
			sendDelta(fields{"tool_calls": []fields{{"index": i, "function": fields{"arguments": piece}}}})
		}
	}
	if reply.Hang {
		<-r.Context().Done()
	}
	if reply.Hang || reply.Cut {
		return
	}
	send(fields{"choices": []fields{{"delta": fields{}, "finish_reason": reply.finish()}}})
	send(fields{"choices": []fields{}, "usage": reply.usage()})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (reply Reply) wireCall(index int, call llm.ToolCall, arguments string) fields {
	wire := fields{
		"index": index, "id": cmp.Or(call.ID, "call_"+rand.Text()[:8]), "type": "function",
		"function": fields{"name": call.Name, "arguments": arguments},
	}
	if reply.signed {
		wire["extra_content"] = fields{"google": fields{"thought_signature": signature}}
	}
	return wire
}

func (reply Reply) finish() string {
	if len(reply.ToolCalls) > 0 {
		return cmp.Or(reply.Finish, "tool_calls")
	}
	return cmp.Or(reply.Finish, "stop")
}

func (reply Reply) usage() fields {
	usage := fields{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens}
	if reply.Cost != 0 {
		usage["cost"] = reply.Cost
	}
	return usage
}

func writeJSON(w http.ResponseWriter, status int, body fields) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

func encode(value fields) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}
