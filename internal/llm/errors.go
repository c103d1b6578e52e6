package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Code is a kind of failure that callers branch on.
type Code string

// Sentinels for errors.Is, which matches any Error of the same Code.
var (
	ErrBadKey          = &Error{Code: "bad_key", Message: "the key is missing or was refused"}
	ErrNoCredit        = &Error{Code: "no_credit", Message: "the account has no credit"}
	ErrRateLimit       = &Error{Code: "rate_limit", Message: "too many requests"}
	ErrUnknownModel    = &Error{Code: "unknown_model", Message: "no such model"}
	ErrNoTools         = &Error{Code: "no_tools", Message: "the model cannot call tools"}
	ErrContextOverflow = &Error{Code: "context_overflow", Message: "the request does not fit the model's window"}
	ErrCutStream       = &Error{Code: "cut_stream", Message: "the reply was cut short"}
	ErrUnavailable     = &Error{Code: "model_unavailable", Message: "the provider is down or out of reach"}
	ErrTimeout         = &Error{Code: "model_timeout", Message: "the model fell silent"}
	ErrRejected        = &Error{Code: "model_rejected", Message: "the provider refused the request"}
)

// Error says why a call failed, and in Hint what to do next. It never holds a key.
type Error struct {
	Code       Code
	Message    string
	Hint       string
	RetryAfter time.Duration // the wait that the provider asked for, or 0
	Billed     bool          // the call cost tokens all the same

	said string // the provider's own words, whole
}

func (e *Error) Error() string { return strings.TrimSuffix(e.Message+". "+e.Hint, ". ") }

// Is reports whether target is an Error of the same Code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// Temporary reports whether the same request may work later, with nothing changed.
func (e *Error) Temporary() bool {
	return e.Is(ErrRateLimit) || e.Is(ErrUnavailable) || e.Is(ErrCutStream) || e.Is(ErrTimeout)
}

var hints = map[Code]string{
	ErrBadKey.Code:          "Give a working key with `hexis init`.",
	ErrNoCredit.Code:        "Add credit with the provider, or choose another with `hexis init`.",
	ErrRateLimit.Code:       "Wait a little, and try again.",
	ErrUnknownModel.Code:    "Check the model's name and the URL, which usually ends in /v1; `hexis init` lists the models.",
	ErrNoTools.Code:         "Choose a model that can with `hexis init`, or start llama.cpp with --jinja.",
	ErrContextOverflow.Code: "Send less, or set the real window with `hexis config set llm.chat.context_window TOKENS`.",
	ErrCutStream.Code:       "Try again.",
	ErrUnavailable.Code:     "Check that the server is running and the URL is right, and try again.",
	ErrTimeout.Code:         "Try again, or allow it longer with `hexis config set llm.timeout_seconds SECONDS`.",
	ErrRejected.Code:        "If it keeps happening, choose another model with `hexis init`.",
}

// fail hides the key before it shortens the detail, so that the cut cannot leave part of the key showing.
func (c *Client) fail(kind *Error, what, detail string) *Error {
	const limit = 400
	message := c.host + " " + what
	if shown := []rune(strings.Join(strings.Fields(c.clean(detail)), " ")); len(shown) > limit {
		message += ": " + string(shown[:limit]) + "…"
	} else if len(shown) > 0 {
		message += ": " + strings.TrimSuffix(string(shown), ".")
	}
	return &Error{Code: kind.Code, Message: message, Hint: hints[kind.Code], said: c.clean(detail)}
}

func (c *Client) incompatible(body []byte) *Error {
	return c.fail(ErrUnknownModel, "did not answer as an OpenAI-compatible server does", string(body))
}

// clean makes a provider's text safe to store.
func (c *Client) clean(text string) string {
	return c.key.Redact(strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", ""))
}

// Providers agree on few statuses and no codes, so failures are recognised by their messages.
var (
	saysOverflow = regexp.MustCompile(`(?i)context[ _](length|size|window)|prompt is too long|input token count.*exceeds|too many tokens in`)
	saysNoTools  = regexp.MustCompile(`(?i)not support (tool|function)|support tool use|(tool|function)[\w ]* (is|are) not (supported|enabled)|--jinja|enable-auto-tool-choice`)
	saysBadKey   = regexp.MustCompile(`(?i)api[ _-]?key (is )?(not valid|invalid|expired)|(invalid|incorrect|valid) (x-)?api[ _-]?key`)
	saysNoCredit = regexp.MustCompile(`(?i)insufficient_quota|credit balance`)

	saysWorkspace  = regexp.MustCompile(`(?i)anthropic-workspace-id`)
	saysRetryDelay = regexp.MustCompile(`"retryDelay":\s*"([\d.]{1,15}s)"`)
)

// retryDelay is the wait that Gemini asks for, which is in the body and not in a header.
func retryDelay(body []byte) time.Duration {
	if match := saysRetryDelay.FindSubmatch(body); match != nil {
		if delay, err := time.ParseDuration(string(match[1])); err == nil {
			return delay
		}
	}
	return 0
}

// streamStatuses are the statuses that these errors would have had, had they not come within a stream.
var streamStatuses = map[string]int{
	"rate_limit_error": http.StatusTooManyRequests, "rate_limit_exceeded": http.StatusTooManyRequests,
	"invalid_request_error": http.StatusBadRequest, "invalid_prompt": http.StatusBadRequest,
}

// refusal explains an error body, whether it came with its own status or under a 200.
func (c *Client) refusal(status int, body []byte) *Error {
	detail, code := readErrorBody(body)
	if status == http.StatusOK {
		status, _ = strconv.Atoi(code)
		status = cmp.Or(status, streamStatuses[code], http.StatusBadGateway)
	}
	words := code + " " + detail
	switch {
	case status < 500 && saysWorkspace.MatchString(words):
		failure := c.fail(ErrBadKey, "needs to know the key's workspace", detail)
		failure.Hint = "Name it with `hexis config set llm.anthropic_workspace ID`, or give a key that belongs to one workspace."
		return failure
	case status == http.StatusUnauthorized || status < 500 && saysBadKey.MatchString(words):
		return c.fail(ErrBadKey, "refused the key", detail)
	case status == http.StatusPaymentRequired || saysNoCredit.MatchString(words):
		return c.fail(ErrNoCredit, "says that the account has no credit", detail)
	case status == http.StatusTooManyRequests:
		return c.fail(ErrRateLimit, "is limiting requests (429)", detail)
	case saysNoTools.MatchString(words):
		return c.fail(ErrNoTools, "says that the model cannot call tools", detail)
	case status == http.StatusRequestEntityTooLarge || saysOverflow.MatchString(words):
		return c.fail(ErrContextOverflow, "says that the request does not fit the model's window", detail)
	case status == http.StatusNotFound:
		return c.fail(ErrUnknownModel, "has no such model or route (404)", detail)
	case status >= 500 || status == http.StatusRequestTimeout:
		return c.fail(ErrUnavailable, fmt.Sprintf("failed (%d)", status), detail)
	}
	return c.fail(ErrRejected, fmt.Sprintf("refused the request (%d)", status), detail)
}

// readErrorBody reads {"error": {...}}, {"error": "text"}, a bare {"message": ...}, and Gemini's array of these.
func readErrorBody(body []byte) (message, code string) {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		return readErrorBody(list[0])
	}
	if json.Unmarshal(body, &message) == nil {
		return message, ""
	}
	var shape struct {
		Error, Code json.RawMessage
		Type        json.RawMessage // Anthropic's errors have this in place of a code
		Message     string
	}
	switch err := json.Unmarshal(body, &shape); {
	case err == nil && shape.Message != "":
		if !isSet(shape.Code) {
			shape.Code = shape.Type
		}
		return shape.Message, strings.Trim(string(shape.Code), `"`)
	case err == nil && isSet(shape.Error):
		return readErrorBody(shape.Error)
	}
	return string(body), ""
}

func isSet(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }
