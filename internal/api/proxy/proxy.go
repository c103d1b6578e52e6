// Package proxy is the OpenAI-compatible endpoint, through which any client gains memory by changing its base URL.
//
// A chat request is read (request.go), its new messages are stored (transcript.go), and it is sent on with what the
// brain remembers (chat.go). The reply is stored too, and written back in OpenAI's shape (reply.go). A request to the
// Responses API is turned into a chat request, and its reply turned back (responses_request.go, responses_reply.go).
package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/sync/semaphore"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/api"
	"hexis/internal/api/apiclient"
	"hexis/internal/llm"
	"hexis/internal/tools"
	"hexis/memory"
)

type proxy struct {
	server   *api.Server
	gate     *consent.Gate
	embedder *apiclient.Client
	// embedding keeps /v1/embeddings to a part of the embedder's route, which every recall needs too.
	embedding *semaphore.Weighted
}

// Handle adds the routes under /v1/.
func Handle(server *api.Server, gate *consent.Gate) {
	p := &proxy{server, gate, apiclient.New(server.Services().DaemonURL, ""), semaphore.NewWeighted(api.MaxConcurrent / 4)}
	server.Publish("POST /v1/chat/completions", api.Doc{
		Summary: "Chat with the configured model, with memory",
		Description: "As OpenAI's. The request's user, or else its safety_identifier, picks the scope, and its model is ignored. " +
			"Fields that are not listed here, such as tools and response_format, go to the model as they are.",
		Request: open(tools.SchemaOf[chatRequest]()), Response: tools.SchemaOf[completion](), Also: api.EventStreamType,
		Access: &api.Access{Unnamed: api.OwnersScope, Keys: []string{"user"}, TakesNull: true}, Around: p.advised,
	}, p.serving(readChatRequest, newReplyWriter))
	server.Publish("POST /v1/responses", api.Doc{
		Summary: "The same, in the shape of the Responses API", Description: "As OpenAI's, with only functions as tools, and no state between requests.",
		Request: open(tools.SchemaOf[responsesRequest]()), Response: tools.SchemaOf[modelResponse](), Also: api.EventStreamType,
		Access: &api.Access{Unnamed: api.OwnersScope, Keys: []string{"user"}, TakesNull: true}, Around: p.advised,
	}, p.serving(readResponsesRequest, newResponseWriter))
	server.Publish("GET /v1/models", api.Doc{
		Summary: "List the chat model, if one has been chosen, and the embedding model", Response: tools.SchemaOf[modelList](),
		Access: api.Open, Around: p.advised,
	}, api.Answer(server, p.listModels))
	server.Publish("GET /v1/models/{model}", api.Doc{
		Summary: "One of those models", Description: "Write a slash in its name as %2F.", Response: tools.SchemaOf[modelEntry](),
		Access: api.Open, Around: p.advised,
	}, api.Answer(server, p.findModel))
	server.Publish("POST /v1/embeddings", api.Doc{
		Summary: "Embed texts with the brain's model", Description: "As OpenAI's. Nothing is stored, and the request's model is ignored.",
		Request: open(tools.SchemaOf[embeddingRequest]()), Response: tools.SchemaOf[embeddingList](),
		Access: api.Open, Around: p.advised,
	}, api.Answer(server, p.embed))
}

// open lets every object in a schema have more fields than it lists.
func open(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema != nil {
		schema.AdditionalProperties = nil
		open(schema.Items)
		for _, property := range schema.Properties {
			open(property)
		}
	}
	return schema
}

// advised tells OpenAI's clients which failures are worth a retry, and when.
func (p *proxy) advised(handler api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := handler(w, r)
		if err == nil {
			return nil
		}
		failure, ofModel := errors.AsType[*llm.Error](err)
		if errors.Is(err, consent.ErrNoModel) || ofModel && !failure.Temporary() {
			w.Header().Set("X-Should-Retry", "false")
		}
		if ofModel && failure.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(failure.RetryAfter.Seconds())+1))
		}
		return p.explain(r, err)
	}
}

// explain puts the hint in the message too, which is all that OpenAI's clients show. A request that the model refuses is
// a 400, since the client wrote it.
func (p *proxy) explain(r *http.Request, err error) *api.Error {
	failure := *p.server.Explain(r, err)
	failure.Message = failure.Error()
	if errors.Is(err, llm.ErrRejected) || errors.Is(err, llm.ErrContextOverflow) || errors.Is(err, llm.ErrNoTools) {
		failure.Status = http.StatusBadRequest
	}
	return &failure
}

type modelEntry struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created" jsonschema:"Always 0, as it is not known"`
	OwnedBy string `json:"owned_by"`
}

type modelList struct {
	Object string       `json:"object"`
	Data   []modelEntry `json:"data"`
}

func (p *proxy) listModels(r *http.Request, brain db.Querier) (modelList, error) {
	list := modelList{Object: "list"}
	chat, err := p.chatModel(r.Context(), brain)
	if err == nil {
		list.Data = append(list.Data, modelEntry{ID: chat.Name, Object: "model", OwnedBy: chat.Provider})
	} else if !errors.Is(err, consent.ErrNoModel) {
		return list, err
	}
	embedding, err := memory.New(brain).EmbeddingStatus(r.Context())
	list.Data = append(list.Data, modelEntry{ID: embedding.Model, Object: "model", OwnedBy: "hexis"})
	return list, err
}

func (p *proxy) findModel(r *http.Request, brain db.Querier) (modelEntry, error) {
	list, err := p.listModels(r, brain)
	if err != nil {
		return modelEntry{}, err
	}
	name := r.PathValue("model")
	if i := slices.IndexFunc(list.Data, func(model modelEntry) bool { return model.ID == name }); i >= 0 {
		return list.Data[i], nil
	}
	return modelEntry{}, &db.Error{Code: db.CodeNotFound, Message: fmt.Sprintf("there is no model %.80q here", name), Hint: "GET /v1/models lists them."}
}
