package tools

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/memory"
)

// These four, summarize, reconstruct and resonate are the seven-tool HTTP API. Its released field names
// call a memory a fragment or an attractor.
func init() {
	aliases := map[string]string{"fragment_id": "attractor_id"}
	register(
		New(Spec{
			Name: "store", Toolset: httpToolset, Surfaces: HTTP,
			Description: "Store a memory of up to 1 MiB. Repeating one word for word, with the same metadata, returns its id.",
		}, store),
		New(Spec{
			Name: "retrieve", Toolset: httpToolset, Surfaces: HTTP, ReadOnly: true,
			Description: "Find the memories that best answer a query, by meaning and keyword, best first.",
		}, retrieve),
		New(Spec{
			Name: "update", Toolset: httpToolset, Surfaces: HTTP, Destructive: true, Aliases: aliases,
			Description: "Change a memory's content, importance or metadata. The new version has a new id, and the old one keeps working.",
		}, update),
		New(Spec{
			Name: "discard", Toolset: httpToolset, Surfaces: HTTP, Destructive: true, Aliases: aliases,
			Description: "Archive a memory, or erase it for good.",
		}, discard),
	)
}

// object is a JSON object of the caller's own.
type object map[string]json.RawMessage

// raw is nil for no object.
func (o object) raw() (json.RawMessage, error) {
	if o == nil {
		return nil, nil
	}
	return json.Marshal(o)
}

type storeInput struct {
	Content    string    `json:"content"`
	Importance *Fraction `json:"importance,omitempty" jsonschema:"0.5 by default"`
	Metadata   object    `json:"metadata,omitempty"`
}

type storeOutput struct {
	ID     uuid.UUID `json:"attractor_id"`
	Stored bool      `json:"stored"`
}

func store(ctx context.Context, call *Call, in storeInput) (storeOutput, error) {
	metadata, err := in.Metadata.raw()
	if err != nil {
		return storeOutput{}, err
	}
	id, err := call.Memory.Remember(ctx, memory.Item{Content: in.Content, Scope: call.Scope, Importance: (*float64)(in.Importance), Metadata: metadata})
	return storeOutput{ID: id, Stored: true}, err
}

// topK is a Count for programs, which can take more than a model.
type topK int

type retrieveInput struct {
	Query  string `json:"query"`
	TopK   topK   `json:"top_k,omitempty" jsonschema:"5 by default"`
	Filter object `json:"metadata_filter,omitempty" jsonschema:"What a memory's metadata must contain"`
	Deep   bool   `json:"deep,omitempty" jsonschema:"Slower, and a little better"`
}

type retrieved struct {
	ID         uuid.UUID       `json:"id"`
	Content    string          `json:"content"`
	Importance float64         `json:"importance"`
	Similarity float64         `json:"similarity" jsonschema:"Recall's score: from 0 to 1, and comparable between queries"`
	Cosine     *float64        `json:"cosine" jsonschema:"Between the vectors of the query and the memory; null if either has none yet"`
	Metadata   json.RawMessage `json:"metadata"`
	Scope      string          `json:"session_id"`
}

type retrieveOutput struct {
	Hits    []retrieved `json:"hits"`
	LeftOut int         `json:"left_out,omitempty" jsonschema:"How many more were found than fit"`
}

func retrieve(ctx context.Context, call *Call, in retrieveInput) (out retrieveOutput, err error) {
	const defaultTopK = 5
	query := memory.Query{Text: in.Query, Limit: int(cmp.Or(in.TopK, defaultTopK)), Scopes: call.Scopes(), Options: memory.QueryOptions{Deep: in.Deep}}
	if query.Filter, err = in.Filter.raw(); err != nil {
		return out, err
	}
	found, err := call.find(ctx, query)
	if err != nil {
		return out, err
	}

	ids := make([]uuid.UUID, len(found.Hits))
	for i, hit := range found.Hits {
		ids[i] = hit.ID
	}
	importances, err := db.Value[map[uuid.UUID]float64](ctx, call.DB, `SELECT jsonb_object_agg(id, importance) FROM memories WHERE id = ANY ($1)`, ids)
	if err != nil {
		return out, err
	}
	for _, hit := range found.Hits {
		out.Hits = append(out.Hits, retrieved{hit.ID, hit.Content, importances[hit.ID], hit.Score, hit.Why.Similarity, hit.Metadata, hit.Why.Scope})
	}
	out.Hits, out.LeftOut = Fit(out.Hits, call.MaxTokens)
	return out, nil
}

type updateInput struct {
	ID         string    `json:"attractor_id"`
	Content    *string   `json:"content,omitempty"`
	Importance *Fraction `json:"importance,omitempty"`
	Metadata   object    `json:"metadata,omitempty" jsonschema:"Keys to set; the others stay"`
}

type updateOutput struct {
	ID      uuid.UUID `json:"attractor_id" jsonschema:"The new version's id"`
	Updated bool      `json:"updated"`
}

func update(ctx context.Context, call *Call, in updateInput) (updateOutput, error) {
	if in.Content == nil && in.Importance == nil && in.Metadata == nil {
		return updateOutput{}, db.Invalid("Give content, importance or metadata.", "there is nothing to update")
	}
	out := updateOutput{Updated: true}
	err := call.DB.QueryRow(ctx, `SELECT hexis.amend(hexis.resolve_id($1), $2, $3, $4)`, in.ID, in.Content, in.Importance, in.Metadata).Scan(&out.ID)
	return out, err
}

type discardInput struct {
	ID     string `json:"attractor_id"`
	Soft   *bool  `json:"soft_delete,omitempty" jsonschema:"True by default, which archives; false erases"`
	Hard   *bool  `json:"hard,omitempty" jsonschema:"The opposite of soft_delete"`
	Reason string `json:"reason,omitempty" jsonschema:"Kept in an archived memory's metadata, as discard_reason"`

	WithSources bool `json:"with_sources,omitempty" jsonschema:"Also the turns and passages that it was learned from"`
	Preview     bool `json:"preview,omitempty" jsonschema:"With hard, only say what would be erased"`
}

type discardOutput struct {
	Discarded bool `json:"discarded"`
	Soft      bool `json:"soft_delete"`

	SourcesKept []memory.Source `json:"sources_kept,omitempty" jsonschema:"What an erased memory was learned from, and is still stored. Discard each to erase it too"`
	Erasure     *memory.Erasure `json:"erasure,omitempty" jsonschema:"With hard: what went, and what resembles it but stays"`
}

func discard(ctx context.Context, call *Call, in discardInput) (discardOutput, error) {
	if in.Soft != nil && in.Hard != nil && *in.Soft == *in.Hard {
		return discardOutput{}, db.Invalid("Give only one of them.", "soft_delete and hard contradict each other")
	}
	erase := in.Soft != nil && !*in.Soft || in.Hard != nil && *in.Hard
	if in.Preview && !erase {
		return discardOutput{}, db.Invalid("Add hard, or leave out preview: archiving deletes nothing.", "preview is for erasing")
	}
	id, err := call.Memory.ResolveID(ctx, in.ID)
	if err == nil && !erase && in.Reason != "" {
		_, err = call.DB.Exec(ctx, `SELECT hexis.amend($1, NULL, NULL, jsonb_build_object('discard_reason', $2::text))`, id, in.Reason)
	}
	if err != nil {
		return discardOutput{}, err
	}
	if !erase {
		return discardOutput{Discarded: true, Soft: true}, call.Memory.Forget(ctx, id, memory.ForgetOptions{WithSources: in.WithSources})
	}
	return eraseMemory(ctx, call, id, in)
}

func eraseMemory(ctx context.Context, call *Call, id uuid.UUID, in discardInput) (out discardOutput, err error) {
	if !in.WithSources {
		if out.SourcesKept, err = call.Memory.Sources(ctx, id); err != nil {
			return out, err
		}
	}
	run := call.Memory.Erase
	if in.Preview {
		run = call.Memory.PreviewErasure
	}
	erasure, err := run(ctx, memory.ErasureRequest{Kind: memory.ErasingMemory, Name: id.String(), WithSources: in.WithSources})
	out.Discarded, out.Erasure = erasure.IsDone, &erasure
	return out, err
}
