package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/internal/tools"
	"hexis/memory"
)

// recallTokens keeps an answer to about 8 MiB of text.
const recallTokens = 2_000_000

func (s *Server) handleSearch() {
	access := &Access{Several: true}
	publishCall(s, "POST /api/v1/recall", Doc{
		Summary: "Find the memories that best answer a query, best first", Access: access, ReadOnly: true,
		Query: scopeQuery(nil), Request: tools.SchemaOf[recallRequest](),
	}, s.recall)
	publishCall(s, "POST /api/v1/hydrate", Doc{
		Summary: "Pack the profile and the memories that bear on a query into text for a prompt", Access: access, ReadOnly: true,
		Query: scopeQuery(nil), Request: tools.SchemaOf[hydrateRequest](),
	}, s.hydrate)
}

// search is what recall and hydrate both take.
type search struct {
	memory.Embedding

	Query       string          `json:"query"`
	Scope       string          `json:"scope,omitempty" jsonschema:"Needed, unless scopes or the header Hexis-Scope is given"`
	Scopes      []string        `json:"scopes,omitempty" jsonschema:"Several to read"`
	Where       tools.RawObject `json:"where,omitzero" jsonschema:"Conditions on the metadata: $eq $ne $gt $gte $lt $lte $in $nin $contains $exists $and $or $not"`
	Filter      tools.RawObject `json:"filter,omitzero" jsonschema:"What the metadata must contain"`
	AsOf        string          `json:"as_of,omitempty" jsonschema:"What was true then. A date means the end of that day"`
	Since       string          `json:"since,omitempty" jsonschema:"Only what occurred then or later"`
	Until       string          `json:"until,omitempty" jsonschema:"Only what occurred before then"`
	MinScore    *tools.Fraction `json:"min_score,omitempty"`
	Exclude     []uuid.UUID     `json:"exclude,omitempty"`
	TokenBudget *int32          `json:"token_budget,omitempty" jsonschema:"By default 2,000 for hydrate, and 2,000,000 for recall"`
	Deep        bool            `json:"deep,omitempty" jsonschema:"Reorder the best with a cross-encoder: slower, and a little better"`
}

func (in search) times(r *http.Request, client *memory.Client) (asOf, since, until time.Time, err error) {
	scopes := ScopesOf(r).Names
	if asOf, err = client.ParseAsOf(r.Context(), in.AsOf, scopes...); err == nil {
		since, until, err = client.ParsePeriod(r.Context(), in.Since, in.Until, scopes...)
	}
	return asOf, since, until, err
}

// positive refuses 0, which the client would take for its default.
func positive(name string, given *int32) (int, error) {
	if given != nil && *given < 1 {
		return 0, db.Invalid("Give 1 or more, or leave it out.", "%s is %d", name, *given)
	}
	return int(*cmp.Or(given, new(int32))), nil
}

type recallRequest struct {
	search

	Limit         *int32         `json:"limit,omitempty" jsonschema:"From 1 to 1,000; 10 by default"`
	Types         []memory.Type  `json:"types,omitempty"`
	MinImportance tools.Fraction `json:"min_importance,omitempty"`
	Thread        string         `json:"thread,omitempty"`
	Working       bool           `json:"working,omitempty" jsonschema:"Search working memory instead"`
}

type scoredMemory struct {
	memory.Record

	Score float64    `json:"score" jsonschema:"From 0 to 1, and comparable between queries"`
	Why   memory.Why `json:"why"`
}

type recalled struct {
	Memories []scoredMemory `json:"memories"`
	Warnings []db.Warning   `json:"warnings,omitempty" jsonschema:"Set if the answer is degraded"`
}

func (s *Server) recall(r *http.Request, brain db.Querier) (out recalled, err error) {
	var in recallRequest
	if err := readKnownKeys(r, &in); err != nil {
		return out, err
	}
	client := s.Client(r, brain)
	limit, limitErr := positive("limit", in.Limit)
	budget, budgetErr := positive("token_budget", in.TokenBudget)
	asOf, since, until, err := in.times(r, client)
	if err = cmp.Or(limitErr, budgetErr, err); err != nil {
		return out, err
	}
	found, err := client.Recall(r.Context(), memory.Query{
		Text: in.Query, Limit: limit, Scopes: ScopesOf(r).Names, Types: in.Types, Filter: in.Filter.RawMessage, AsOf: asOf,
		TokenBudget: cmp.Or(budget, recallTokens),
		Options: memory.QueryOptions{
			Embedding: in.Embedding, MinScore: float64(*cmp.Or(in.MinScore, new(tools.Fraction))), MinImportance: float64(in.MinImportance),
			Where: in.Where.RawMessage, Thread: in.Thread, Exclude: in.Exclude, Working: in.Working, Since: since, Until: until, Deep: in.Deep,
		},
	})
	if err != nil {
		return out, err
	}
	out.Memories, err = scored(r, brain, found.Hits)
	out.Warnings = found.Warnings
	return out, err
}

// scored gives hits the shape that a memory has on every route. It leaves out one that has changed since the search.
func scored(r *http.Request, brain db.Querier, hits []memory.Hit) ([]scoredMemory, error) {
	ids, byID := make([]uuid.UUID, len(hits)), make(map[uuid.UUID]memory.Hit, len(hits))
	for i, hit := range hits {
		ids[i], byID[hit.ID] = hit.ID, hit
	}
	records, err := memory.New(brain).Records(r.Context(), ids...)
	memories := make([]scoredMemory, 0, len(records))
	for _, record := range records {
		if hit, isSame := byID[record.ID]; isSame {
			record.Content, record.OccurredAt = hit.Content, hit.OccurredAt // perhaps an excerpt, and when it was last said
			memories = append(memories, scoredMemory{record, hit.Score, hit.Why})
		}
	}
	return memories, err
}

type hydrateRequest struct {
	search

	Profile  *bool `json:"profile,omitempty" jsonschema:"False leaves the profile out"`
	Identity bool  `json:"identity,omitempty" jsonschema:"True adds who the agent is, from its own scope. It is refused under Hexis-Scope"`
	IDs      bool  `json:"ids,omitempty" jsonschema:"Label each entry of the text with the first eight digits of its id"`
}

type hydrated struct {
	Text          string                `json:"text" jsonschema:"All of the rest, ready for a prompt"`
	Tokens        int                   `json:"tokens"`
	Identity      []memory.Entry        `json:"identity"`
	Profile       []memory.ProfileEntry `json:"profile"`
	Goals         []memory.Entry        `json:"goals"`
	WorkingMemory []memory.Entry        `json:"working_memory"`
	Memories      []scoredMemory        `json:"memories" jsonschema:"A long one's content is an excerpt"`
	LeftOut       map[string]int        `json:"left_out" jsonschema:"How many did not fit, by the name of their array"`
	Warnings      []db.Warning          `json:"warnings,omitempty" jsonschema:"Set if the answer is degraded"`
}

func (s *Server) hydrate(r *http.Request, brain db.Querier) (out hydrated, err error) {
	var in hydrateRequest
	if err := readKnownKeys(r, &in); err != nil {
		return out, err
	}
	client, scopes := s.Client(r, brain), ScopesOf(r).Names
	if in.Identity {
		if err := permitToOwner(r, []string{"self"}); err != nil {
			return out, err
		}
		client = client.Confine(scopes, "self")
	}
	budget, budgetErr := positive("token_budget", in.TokenBudget)
	asOf, since, until, err := in.times(r, client)
	if err = cmp.Or(budgetErr, err); err != nil {
		return out, err
	}
	found, err := client.Hydrate(r.Context(), memory.HydrateQuery{Text: in.Query, TokenBudget: budget, Scopes: scopes, Options: memory.HydrateOptions{
		Embedding: in.Embedding, MinScore: (*float64)(in.MinScore), Exclude: in.Exclude, Filter: in.Filter.RawMessage, Where: in.Where.RawMessage,
		AsOf: asOf, Since: since, Until: until, Profile: in.Profile, IDs: in.IDs, Deep: in.Deep,
	}})
	if err != nil {
		return out, err
	}
	memories, err := scored(r, brain, found.Memories)
	return hydrated{found.Text, found.Tokens, found.Identity, found.Profile, found.Goals, found.WorkingMemory, memories, found.LeftOut, found.Warnings}, err
}
