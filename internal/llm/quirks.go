package llm

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Quirks are the ways in which a model must be called. They are learned from its refusals, since no list of names stays true.
type Quirks struct {
	NeedsResponses    bool `json:"needs_responses,omitempty"`
	NoMessagesAPI     bool `json:"no_messages_api,omitempty"`
	ToolsNeedNoEffort bool `json:"tools_need_no_effort,omitempty"` // through the chat API
	NewMaxTokensField bool `json:"new_max_tokens_field,omitempty"`
	MaxReplyTokens    int  `json:"max_reply_tokens,omitempty"`
	NoTemperature     bool `json:"no_temperature,omitempty"`
	NoSchemaLimits    bool `json:"no_schema_limits,omitempty"`
	NoSchema          bool `json:"no_schema,omitempty"`
	NoEffortNone      bool `json:"no_effort_none,omitempty"`
	NoEffortLow       bool `json:"no_effort_low,omitempty"`
	NoOneToolCall     bool `json:"no_one_tool_call,omitempty"`
	NeedsThinkingBack bool `json:"needs_thinking_back,omitempty"` // on every message of the assistant's

	IsOllama bool     `json:"is_ollama,omitempty"` // though its provider is Custom
	Sampling Sampling `json:"sampling,omitzero"`
}

// A Lesson is what a call has shown of its model.
type Lesson struct {
	Quirks Quirks
	Window int // 0 if the call did not show it
}

// A remedy answers refusals that say a certain thing. Its apply reports whether it changed the plan.
type remedy struct {
	says  *regexp.Regexp
	apply func(p *plan, match []string) bool
}

var saysEffort = regexp.MustCompile(`(?i)reasoning|think|effort`)

// The first remedy that changes something is tried, so those with the most particular words come first.
var remedies = []remedy{
	{regexp.MustCompile(`(?s)v1/responses.*`), func(p *plan, match []string) bool {
		changed := p.hasTools() && strings.Contains(match[0], "none") && turnOn(&p.quirks.ToolsNeedNoEffort)
		return p.canUse(ResponsesAPI) && !p.lacksResponses && turnOn(&p.quirks.NeedsResponses) || changed
	}},
	{regexp.MustCompile(`(?i)can only afford (\d+)`), func(p *plan, match []string) bool { // no quirk: the balance changes
		return p.lowerReply(&p.request.MaxTokens, match[1])
	}},
	{regexp.MustCompile(`(?i)supports at most (\d+) completion|max_tokens: \d+ > (\d+)|range of max_tokens is \[1, (\d+)`), func(p *plan, match []string) bool {
		return p.lowerReply(&p.quirks.MaxReplyTokens, cmp.Or(match[1:]...))
	}},
	{regexp.MustCompile(`(?i)use .?max_completion_tokens`), func(p *plan, _ []string) bool { return turnOn(&p.quirks.NewMaxTokensField) }},
	{regexp.MustCompile(`(?i)reasoning_content.* (passed back|missing)|missing .?reasoning_content`), func(p *plan, _ []string) bool {
		return !p.isProxied() && turnOn(&p.quirks.NeedsThinkingBack)
	}},
	{regexp.MustCompile(`(?i)thinking.? block|reasoning_(content|details)|encrypted.content|of type .reasoning`), func(p *plan, _ []string) bool {
		return p.hasReasoning() && turnOn(&p.dropsReasoning) // no quirk: it is this history's
	}},
	{regexp.MustCompile(`(?i)temperature`), func(p *plan, _ []string) bool {
		return p.request.Temperature != nil && turnOn(&p.quirks.NoTemperature)
	}},
	{regexp.MustCompile(`(?i)parallel.tool|parallel.function`), func(p *plan, _ []string) bool {
		return p.adapted().OneToolCall && turnOn(&p.quirks.NoOneToolCall)
	}},
	{regexp.MustCompile(`(?i)response_format|json.schema|output(_config)?.format|text\.format|structured.output`), func(p *plan, _ []string) bool {
		sent := p.adapted().Schema
		return sent != nil && (hasLimits(sent) && turnOn(&p.quirks.NoSchemaLimits) || turnOn(&p.quirks.NoSchema))
	}},
	{saysEffort, func(p *plan, _ []string) bool {
		return p.request.NoThinking && (turnOn(&p.quirks.NoEffortNone) || turnOn(&p.quirks.NoEffortLow))
	}},
}

func turnOn(flag *bool) (changed bool) {
	changed, *flag = !*flag, true
	return changed
}

// lowerReply sets a limit on the reply, if that is lower than the one that was sent and still leaves room for an answer.
func (p *plan) lowerReply(limit *int, digits string) bool {
	const fewest = 200
	tokens, err := strconv.Atoi(digits)
	if sent := p.adapted().MaxTokens; err != nil || tokens < fewest || sent > 0 && tokens >= sent {
		return false
	}
	*limit = tokens
	return true
}

// adapt changes the plan to suit a refusal, and reports whether it is worth sending again.
func (p *plan) adapt(failure *Error) bool {
	const maxChanges = 10
	if p.changes++; failure.Temporary() || failure.Is(ErrBadKey) || p.changes > maxChanges {
		return false
	}
	if failure.Is(ErrUnknownModel) && p.api() == ResponsesAPI && p.quirks.ToolsNeedNoEffort { // a gateway with only the chat API
		p.quirks.NeedsResponses, p.lacksResponses = false, true
		return true
	}
	if failure.Is(ErrUnknownModel) && p.api() == MessagesAPI { // likewise
		return turnOn(&p.quirks.NoMessagesAPI)
	}
	for _, remedy := range remedies {
		if match := remedy.says.FindStringSubmatch(failure.said); match != nil && remedy.apply(p, match) {
			return true
		}
	}
	// The refusal names nothing, so try without all that the call can do without. That teaches nothing.
	r := &p.request
	if !failure.Is(ErrRejected) || r.Schema == nil && r.Temperature == nil && !r.NoThinking && !r.OneToolCall {
		return false
	}
	r.Schema, r.Temperature, r.NoThinking, r.OneToolCall = nil, nil, false, false
	return true
}

// toolsOutOfReach reports whether the chat API has refused the one effort with which it would take tools.
func (p *plan) toolsOutOfReach(failure *Error) bool {
	return p.forcesNoEffort() && failure.Is(ErrRejected) && strings.Contains(failure.said, "reasoning_effort")
}
