package llm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Each provider has its own words for why a reply ended. Any other word means that it is whole.
var (
	endsTruncated = regexp.MustCompile(`(?i)length|max_(output_)?tokens|context_window`)
	endsFiltered  = regexp.MustCompile(`(?i)filter|safety|recitation|prohibited|blocklist|spii|^refusal$`)
	endsMalformed = regexp.MustCompile(`(?i)malformed`)
	endsStarved   = regexp.MustCompile(`(?i)insufficient_system_resource`)
)

// A Reply puts together the pieces of an answer as they arrive, through whichever API.
type Reply struct {
	client   *Client
	origin   string // the Provider of its calls
	proxied  bool
	heard    func()
	accepted bool // the provider took the request

	tags           thinkTags
	text, thinking shownText
	echoThinking   bool // the provider wants the thinking back with the calls' results
	calls          []*partialCall
	reasoning      []object
	finish         string
	refusal        strings.Builder
	usage          Usage
	extras         Extras
}

// shownText is text that is passed on as it arrives.
type shownText struct {
	all  strings.Builder
	held string // the end, not yet shown as it may begin the key
	show func(string) error
}

type partialCall struct {
	index     string // as JSON; empty where the provider gives none
	id, name  string
	arguments strings.Builder
	raw       object
}

func (c *Client) newReply(request Request, heard func()) *Reply {
	return &Reply{
		client: c, origin: c.provider, proxied: request.Verbatim != nil, heard: heard,
		text: shownText{show: request.OnText}, thinking: shownText{show: request.OnThinking},
	}
}

// Heard notes that the model is still at work, which puts off the timeout.
func (r *Reply) Heard() { r.heard() }

// Say adds to the reply's text, less any thinking that a server has left in it.
func (r *Reply) Say(text string) error {
	if r.proxied {
		return r.write(&r.text, text)
	}
	return r.writeApart(r.tags.split(text))
}

func (r *Reply) writeApart(speech, thought string) error {
	if err := r.Think(thought); err != nil {
		return err
	}
	return r.write(&r.text, speech)
}

// Think adds to the thinking.
func (r *Reply) Think(text string) error { return r.write(&r.thinking, text) }

// Refuse adds to the words with which the model declines. A proxy's client gets them in a field of their own, at the end.
func (r *Reply) Refuse(text string) error {
	r.refusal.WriteString(text)
	if r.proxied {
		return nil
	}
	return r.write(&r.text, text)
}

// Call adds a whole tool call.
func (r *Reply) Call(id, name, arguments string) {
	call := &partialCall{id: id, name: name, raw: object{}}
	call.arguments.WriteString(arguments)
	r.calls = append(r.calls, call)
}

// KeepReasoning adds a signed block of thinking, to be sent back with the results of the reply's calls.
func (r *Reply) KeepReasoning(block string) error {
	var fields object
	if err := json.Unmarshal([]byte(block), &fields); err != nil {
		return err
	}
	r.reasoning = append(r.reasoning, fields)
	return nil
}

// Finish notes why the reply ended, in the provider's word.
func (r *Reply) Finish(reason string) { r.finish = cmp.Or(reason, r.finish) }

// Used notes what the call has consumed so far.
func (r *Reply) Used(used Usage) {
	used.InputTokens, used.OutputTokens = max(used.InputTokens, 0), max(used.OutputTokens, 0)
	used.CachedTokens = min(max(used.CachedTokens, 0), used.InputTokens)
	r.usage = used
}

// Failure explains an error that came within a stream.
func (r *Reply) Failure(body string) error { return r.client.refusal(http.StatusOK, []byte(body)) }

// Broken explains a stream that could not be read to its end.
func (r *Reply) Broken(err error) error {
	return r.client.fail(ErrCutStream, "broke off its reply", err.Error())
}

func (r *Reply) write(to *shownText, text string) error {
	if text == "" {
		return nil
	}
	to.all.WriteString(text)
	text, to.held = r.client.key.RedactStream(r.client.clean(to.held + text))
	return to.pass(text)
}

func (s *shownText) pass(text string) error {
	if text == "" || s.show == nil {
		return nil
	}
	return s.show(text)
}

// checkFinished is for a stream, where only a finish reason shows that the reply is whole.
func (r *Reply) checkFinished() error {
	if r.finish == "" {
		return r.client.fail(ErrCutStream, "ended its reply before it was finished", "")
	}
	return nil
}

// end passes on what was held back, and turns an ending that is worth another try into a failure.
func (r *Reply) end() error {
	switch {
	case endsMalformed.MatchString(r.finish) && len(r.calls) == 0:
		return r.client.fail(ErrCutStream, "could not read the model's tool call", r.finish)
	case endsStarved.MatchString(r.finish):
		return r.client.fail(ErrUnavailable, "stopped the reply for want of resources", "")
	}
	if err := r.writeApart(r.tags.rest()); err != nil {
		return err
	}
	if err := r.thinking.pass(r.thinking.held); err != nil {
		return err
	}
	return r.text.pass(r.text.held)
}

// written is all that the model has produced.
func (r *Reply) written() string {
	parts := []string{r.thinking.all.String(), cmp.Or(r.text.all.String(), r.refusal.String(), r.tags.held)}
	for _, call := range r.calls {
		parts = append(parts, call.name, call.arguments.String())
	}
	return strings.Join(parts, "")
}

// response ignores the finish reason when it collects tool calls, because Gemini finishes with "stop" even after one.
func (r *Reply) response(whole bool) Response {
	said, thought := r.client.clean(r.text.all.String()), r.client.clean(r.thinking.all.String())
	response := Response{
		Truncated: endsTruncated.MatchString(r.finish), Filtered: endsFiltered.MatchString(r.finish), Refused: r.refusal.Len() > 0, Usage: r.usage,
	}
	if r.proxied {
		said, response.Extras = said+r.client.clean(r.refusal.String()), r.extras
	} else if thought == "" {
		said, thought = splitUnopened(said)
	}
	response.Message, response.Thinking = Message{Role: RoleAssistant, Content: said}, thought
	if whole && len(r.calls) > 0 {
		response.Message.ToolCalls = r.toolCalls()
		if r.echoThinking {
			response.Message.ToolCalls[0].Thinking = thought
		}
	}
	return response
}

func (r *Reply) toolCalls() (calls []ToolCall) {
	clean := r.client.clean
	for i, partial := range r.calls {
		call := ToolCall{
			ID: clean(partial.id), Name: clean(partial.name), Provider: r.origin, Arguments: clean(partial.arguments.String()), Raw: Encode(partial.raw),
		}
		if partial.raw.text("type") != customTool {
			call.Arguments = cmp.Or(strings.TrimSpace(call.Arguments), "{}")
		}
		if call.ID == "" || slices.ContainsFunc(calls, func(other ToolCall) bool { return other.ID == call.ID }) {
			call.ID = "call_" + rand.Text()
		}
		call.Raw = r.cleanJSON(call.wire())
		if i == 0 && len(r.reasoning) > 0 {
			call.Reasoning = r.cleanJSON(r.reasoning)
		}
		calls = append(calls, call)
	}
	return calls
}

func (r *Reply) cleanJSON(value any) json.RawMessage {
	return json.RawMessage(r.client.clean(string(Encode(value))))
}
