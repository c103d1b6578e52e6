package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

// customTool is the type of a call whose input is free text. Only a proxy's client offers such tools.
const customTool = "custom"

// A chunk is an event of the chat API's stream, or a whole answer.
type chunk struct {
	Error   json.RawMessage `json:"error"`
	Choices []struct {
		Delta   *delta          `json:"delta"`
		Message *delta          `json:"message"`
		Finish  string          `json:"finish_reason"`
		Error   json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage       *chunkUsage `json:"usage"`
	Fingerprint string      `json:"system_fingerprint"`
}

type chunkUsage struct {
	Input         int             `json:"prompt_tokens"`
	Output        int             `json:"completion_tokens"`
	Total         int             `json:"total_tokens"`
	Cost          *float64        `json:"cost"`
	InputDetails  json.RawMessage `json:"prompt_tokens_details"`
	OutputDetails json.RawMessage `json:"completion_tokens_details"`
}

type delta struct {
	Content     string            `json:"content"`
	Refusal     string            `json:"refusal"`
	ToolCalls   []object          `json:"tool_calls"`
	Annotations []json.RawMessage `json:"annotations"`
	Reasoning   []object          `json:"reasoning_details"`
	// The thinking, as DeepSeek and llama.cpp name it, and as Ollama and OpenRouter do. Only the first is wanted back.
	ReasoningContent string          `json:"reasoning_content"`
	ReasoningText    json.RawMessage `json:"reasoning"`
}

func (r *Reply) addWhole(body []byte) error {
	if !json.Valid(body) {
		return r.client.incompatible(body)
	}
	if err := r.add(body); err != nil {
		return err
	}
	if r.finish == "" && r.written() == "" {
		return r.client.fail(ErrUnavailable, "answered with no reply", "")
	}
	return nil
}

func (r *Reply) add(data []byte) error {
	var next chunk
	if bytes.HasPrefix(data, []byte("[")) {
		return r.client.refusal(http.StatusOK, data)
	}
	if err := json.Unmarshal(data, &next); err != nil {
		return r.client.fail(ErrCutStream, "sent part of a reply that cannot be read", err.Error())
	}
	r.extras.Fingerprint = cmp.Or(next.Fingerprint, r.extras.Fingerprint)
	if next.Usage != nil {
		r.addUsage(*next.Usage)
	}
	if isSet(next.Error) {
		return r.client.refusal(http.StatusOK, next.Error)
	}
	if len(next.Choices) == 0 {
		return nil
	}
	choice := next.Choices[0]
	if isSet(choice.Error) || choice.Finish == "error" {
		return r.client.refusal(http.StatusOK, choice.Error)
	}
	r.Finish(choice.Finish)
	said := cmp.Or(choice.Delta, choice.Message, &delta{})
	for _, part := range said.ToolCalls {
		r.addCall(part, choice.Delta == nil)
	}
	for _, part := range said.Reasoning {
		r.addReasoning(part)
	}
	r.extras.Annotations = append(r.extras.Annotations, said.Annotations...)
	r.echoThinking = r.echoThinking || said.ReasoningContent != ""
	if err := r.Think(cmp.Or(said.ReasoningContent, asText(said.ReasoningText))); err != nil {
		return err
	}
	if err := r.Say(said.Content); err != nil {
		return err
	}
	return r.Refuse(said.Refusal)
}

func (r *Reply) addUsage(used chunkUsage) {
	var details struct {
		Cached int `json:"cached_tokens"`
	}
	if json.Unmarshal(used.InputDetails, &details) != nil {
		details.Cached = 0 // many servers send no details
	}
	// Gemini counts thinking in the total alone.
	r.Used(Usage{InputTokens: used.Input, OutputTokens: max(used.Output, used.Total-used.Input), CachedTokens: details.Cached, Cost: used.Cost})
	r.extras.InputDetails, r.extras.OutputDetails = used.InputDetails, used.OutputDetails
}

func (r *Reply) addCall(part object, whole bool) {
	var function object
	if json.Unmarshal(part[customTool], &function) == nil && function != nil {
		function["arguments"] = function["input"]
	} else if json.Unmarshal(part["function"], &function) != nil {
		function = nil // this part carries only an id or a signature
	}
	index, id, name := "", part.text("id"), function.text("name")
	if isSet(part["index"]) {
		index = string(part["index"])
	}
	call := r.continuedCall(index, id, name)
	if call == nil || whole {
		call = &partialCall{index: index, raw: object{}}
		r.calls = append(r.calls, call)
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	if arguments := function["arguments"]; bytes.HasPrefix(arguments, []byte("{")) {
		call.arguments.Write(arguments) // an object, where the API has a string
	} else {
		call.arguments.WriteString(function.text("arguments"))
	}
	for field, value := range part {
		if isSet(value) {
			call.raw[field] = value
		}
	}
}

// continuedCall finds a part's call by index, else by id, else takes the last. Some servers give parallel calls one
// index, or none, and no ids: there a second name after whole arguments begins a new call.
func (r *Reply) continuedCall(index, id, name string) *partialCall {
	for _, call := range slices.Backward(r.calls) {
		switch {
		case index != "" && call.index != index, index == "" && id != "" && call.id != id:
		case id != "" && call.id == id:
			return call
		case name != "" && call.name != "" && (id != "" || json.Valid([]byte(call.arguments.String()))):
			return nil
		default:
			return call
		}
	}
	return nil
}

// addReasoning joins the pieces of one block of thinking, whose signature covers the whole.
func (r *Reply) addReasoning(part object) {
	var last object
	if len(r.reasoning) > 0 {
		last = r.reasoning[len(r.reasoning)-1]
	}
	if last == nil || last.text("type") != part.text("type") || !bytes.Equal(last["index"], part["index"]) || isSet(part["data"]) {
		r.reasoning = append(r.reasoning, part)
		return
	}
	for field, value := range part {
		if field == "text" || field == "summary" {
			last.set(field, last.text(field)+part.text(field))
		} else if isSet(value) && string(value) != `""` {
			last[field] = value
		}
	}
}
