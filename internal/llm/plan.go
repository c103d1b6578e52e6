package llm

import (
	"encoding/json"
	"slices"
)

// The efforts that a call may ask for. With neither, the model thinks as much as it usually does.
const (
	EffortNone = "none"
	EffortLow  = "low"
)

// A plan is how one request is to be sent. Refusals change it: see remedies.
type plan struct {
	request  Request
	provider string
	quirks   Quirks
	window   int // the model's, if this call has shown it

	changes        int
	dropsReasoning bool
	lacksResponses bool
}

// isProxied reports whether a client wrote the request. It is then in the chat API's shape, and may be wrong in any way.
func (p *plan) isProxied() bool { return p.request.Verbatim != nil }

func (p *plan) hasTools() bool { return len(p.request.Tools) > 0 || isSet(p.request.Verbatim["tools"]) }

func (p *plan) hasReasoning() bool {
	return slices.ContainsFunc(p.request.Messages, func(message Message) bool {
		return slices.ContainsFunc(message.ToolCalls, func(call ToolCall) bool { return call.Reasoning != nil || call.Thinking != "" })
	})
}

func (p *plan) canUse(api API) bool { return speakers[api] != nil && !p.isProxied() }

// api is "" for the chat API.
func (p *plan) api() API {
	switch {
	case p.provider == Anthropic && !p.quirks.NoMessagesAPI && p.canUse(MessagesAPI):
		return MessagesAPI
	case p.quirks.NeedsResponses && p.canUse(ResponsesAPI):
		return ResponsesAPI
	}
	return ""
}

func (p *plan) forcesNoEffort() bool {
	return p.quirks.ToolsNeedNoEffort && p.hasTools() && p.api() == "" && p.request.Verbatim["reasoning_effort"] == nil
}

func (p *plan) effort() string {
	switch {
	case p.forcesNoEffort(), p.request.NoThinking && !p.quirks.NoEffortNone:
		return EffortNone
	case p.request.NoThinking && !p.quirks.NoEffortLow:
		return EffortLow
	}
	return ""
}

// adapted is the request, less what the model is known to refuse.
func (p *plan) adapted() Request {
	request, quirks := p.request, p.quirks
	request.OneToolCall = request.OneToolCall && len(request.Tools) > 0 && !quirks.NoOneToolCall
	if limit := quirks.MaxReplyTokens; limit > 0 && (request.MaxTokens == 0 || request.MaxTokens > limit) {
		request.MaxTokens = limit
	}
	if quirks.NoTemperature {
		request.Temperature = nil
	} else if request.Temperature != nil && p.provider == Anthropic {
		request.Temperature = new(min(*request.Temperature, 1))
	}
	if quirks.NoSchema {
		request.Schema = nil
	} else if quirks.NoSchemaLimits || p.provider == Anthropic {
		request.Schema = withoutLimits(request.Schema)
	}
	request.Tools = slices.Clone(request.Tools)
	for i, tool := range request.Tools {
		if tool.Parameters == nil {
			request.Tools[i].Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
	}
	if p.dropsReasoning {
		request.Messages = withoutReasoning(request.Messages, func(int, ToolCall) bool { return true })
	}
	return request
}

// withoutReasoning copies messages, less the thinking on the calls that drop picks.
func withoutReasoning(messages []Message, drop func(place int, call ToolCall) bool) []Message {
	messages = slices.Clone(messages)
	for place := range messages {
		calls := slices.Clone(messages[place].ToolCalls)
		for i := range calls {
			if drop(place, calls[i]) {
				calls[i].Reasoning, calls[i].Thinking = nil, ""
			}
		}
		messages[place].ToolCalls = calls
	}
	return messages
}
