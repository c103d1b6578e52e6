// Package llmtest is a scripted OpenAI-compatible server, for tests. With [Imitate], it behaves as one provider does.
//
//	model := llmtest.New(t)
//	model.Configure(brain.Pool)
//	model.Script(llmtest.CallTool("recall", `{"query": "tea"}`), llmtest.Say("Green tea."))
//
// A request is answered by the first of these that has a reply: the probe and consent defaults, each Handle function
// in turn, the Script, and then DefaultText.
package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/llm"
)

// What the server offers and says unless told otherwise.
const (
	Model       = "scripted"
	OtherModel  = "scripted-other"
	Window      = 32768
	DefaultText = "OK."
	Consent     = `{"decision": "consent", "signature": "Scripted", "reason": "I understand what is asked.", "memories": []}`
)

// Request is a chat request as the server received it.
type Request struct {
	Model    string
	Messages []llm.Message
	Tools    []string // their names
	Stream   bool
	Header   http.Header
	Body     string
	API      llm.API // empty for the chat API

	parameters parameters
	anthropic  messagesRequest
}

// Text is the content of all the messages.
func (r Request) Text() string {
	var contents []string
	for _, message := range r.Messages {
		contents = append(contents, message.Content)
	}
	return strings.Join(contents, "\n")
}

// Last is the last message.
func (r Request) Last() llm.Message { return r.Messages[len(r.Messages)-1] }

// IsProbe reports whether this is the call that tries a model.
func (r Request) IsProbe() bool {
	return strings.HasPrefix(r.Last().Content, "This is a connection test")
}

// IsConsent reports whether this is the request for consent.
func (r Request) IsConsent() bool {
	return strings.HasPrefix(r.Messages[0].Content, "This is a request for your consent")
}

// Server is the scripted model. Its methods may be called while it serves.
type Server struct {
	URL string // the base URL, ending in /v1

	t        testing.TB
	mu       sync.Mutex
	script   []Reply
	consents []Reply
	handlers []func(Request) *Reply
	requests []Request
	key      string
	noTools  bool

	imitation Imitation
	refusals  []string
	window    int
	loaded    bool
}

// New starts a server, which stops when the test ends.
func New(t testing.TB) *Server {
	t.Helper()
	return start(&Server{t: t})
}

func start(s *Server) *Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", s.serveModels)
	mux.HandleFunc("POST /v1/chat/completions", s.serving(readChat, Reply.write))
	s.imitate(mux)
	server := httptest.NewServer(mux)
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Configure does to a brain what `hexis init` would, less the identity: this server's Model is chat's, and has consented.
func (s *Server) Configure(brain db.Querier) {
	s.t.Helper()
	_, err := brain.Exec(s.t.Context(), `
		SELECT hexis.choose_model('chat', m), hexis.record_consent(m, 'A test.', 'consent', 'Scripted', ''),
		       set_config('agent.is_configured', 'true'::jsonb)
		FROM hexis.to_model(jsonb_build_object('provider', 'custom', 'base_url', $1::text, 'model', $2::text,
		                                       'api_key_env', '', 'context_window', $3::int, 'supports_tools', true)) AS m`,
		s.URL, Model, Window)
	require.NoError(s.t, err)
}

// Script queues replies, each used once. The client retries a 429, a 5xx and a cut reply llm.retries times.
func (s *Server) Script(replies ...Reply) {
	s.locked(func() { s.script = append(s.script, replies...) })
}

// ScriptConsent queues answers to the request for consent, to come before the default one.
func (s *Server) ScriptConsent(replies ...Reply) {
	s.locked(func() { s.consents = append(s.consents, replies...) })
}

// Handle adds a function that answers the requests it knows, such as a background job's, and returns nil for others.
func (s *Server) Handle(handler func(Request) *Reply) {
	s.locked(func() { s.handlers = append(s.handlers, handler) })
}

// RequireKey makes the server refuse any other key, and echo the one that it was sent, as real providers do.
func (s *Server) RequireKey(key string) { s.locked(func() { s.key = key }) }

// RefuseTools makes the server refuse any request that offers tools, as Ollama does for some models.
func (s *Server) RefuseTools() { s.locked(func() { s.noTools = true }) }

// Requests returns every chat request so far, oldest first, less those that an imitation refused.
func (s *Server) Requests() (requests []Request) {
	s.locked(func() { requests = slices.Clone(s.requests) })
	return requests
}

// LastRequest returns the latest chat request, of which there must be one.
func (s *Server) LastRequest() Request {
	s.t.Helper()
	requests := s.Requests()
	require.NotEmpty(s.t, requests, "the model was never called")
	return requests[len(requests)-1]
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Server) checkKey(header http.Header) (refusal *Reply) {
	s.locked(func() {
		if sent := strings.TrimPrefix(header.Get("Authorization"), "Bearer ") + header.Get("X-Api-Key"); s.key != "" && sent != s.key {
			refusal = new(Fail(http.StatusUnauthorized, "Incorrect API key provided: "+sent))
		}
	})
	return refusal
}

func (s *Server) serveModels(w http.ResponseWriter, r *http.Request) {
	if refusal := s.checkKey(r.Header); refusal != nil {
		refusal.write(w, r, Request{})
		return
	}
	writeJSON(w, http.StatusOK, fields{"data": []fields{
		{"id": Model, "context_length": Window}, {"id": OtherModel}, {"id": "text-embedding-scripted"},
	}})
}

// serving returns the handler of one API.
func (s *Server) serving(read func(*Request) error, write func(Reply, http.ResponseWriter, *http.Request, Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest(r, read)
		if err != nil {
			bad("the request cannot be read: %v", err).write(w, r, request)
			return
		}
		if s.imitation.refuse != nil {
			if refusal := s.imitation.refuse(request); refusal != nil {
				s.locked(func() { s.refusals = append(s.refusals, refusal.Text) })
				refusal.write(w, r, request)
				return
			}
		}
		s.locked(func() { s.loaded = true })
		reply := s.answer(request)
		if s.imitation.dress != nil {
			reply = s.imitation.dress(request, reply)
		}
		write(reply, w, r, request)
	}
}

func (s *Server) answer(request Request) Reply {
	var handlers []func(Request) *Reply
	var noTools bool
	s.locked(func() { s.requests, handlers, noTools = append(s.requests, request), s.handlers, s.noTools })
	switch refusal := s.checkKey(request.Header); {
	case refusal != nil:
		return *refusal
	case noTools && len(request.Tools) > 0:
		return Fail(http.StatusBadRequest, request.Model+" does not support tools")
	case request.IsProbe():
		return Say(DefaultText)
	case request.IsConsent():
		return s.next(&s.consents, Consent)
	}
	for _, handle := range handlers {
		if reply := handle(request); reply != nil {
			return *reply
		}
	}
	return s.next(&s.script, DefaultText)
}

func (s *Server) next(queue *[]Reply, otherwise string) Reply {
	reply := Say(otherwise)
	s.locked(func() {
		if len(*queue) > 0 {
			reply, *queue = (*queue)[0], (*queue)[1:]
		}
	})
	return reply
}

func readRequest(r *http.Request, read func(*Request) error) (Request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, err
	}
	var common struct {
		parameters

		Model  string
		Stream bool
	}
	err = json.Unmarshal(body, &common)
	request := Request{Model: common.Model, Stream: common.Stream, Header: r.Header, Body: string(body), parameters: common.parameters}
	if err = cmp.Or(err, read(&request)); err == nil && len(request.Messages) == 0 {
		err = errors.New("it has no messages")
	}
	return request, err
}

func readChat(request *Request) error {
	type function struct {
		ID       string
		Function struct{ Name, Arguments string }
	}
	var wire struct {
		Tools    []function
		Messages []struct {
			llm.Message
			Content   any        `json:"content"` // text, or a list of parts, which only Body shows
			ToolCalls []function `json:"tool_calls"`
		}
	}
	err := json.Unmarshal([]byte(request.Body), &wire)
	for _, tool := range wire.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	for _, sent := range wire.Messages {
		message := sent.Message
		message.Content, _ = sent.Content.(string)
		for _, call := range sent.ToolCalls {
			message.ToolCalls = append(message.ToolCalls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		request.Messages = append(request.Messages, message)
	}
	return err
}
