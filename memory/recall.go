package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
)

const defaultLimit = 10

// Query is what to recall. Only Text is required.
type Query struct {
	Text        string
	Limit       int             // 10 by default
	Scopes      []string        // DefaultScope by default
	Types       []Type          // all by default
	Filter      json.RawMessage // the metadata must contain it
	AsOf        time.Time       // what was true then
	TokenBudget int             // a hit that would exceed it is skipped, and shorter ones may follow
	Options     QueryOptions
}

// QueryOptions are the less common parts of a Query.
type QueryOptions struct {
	Embedding

	MinScore      float64         `json:"min_score,omitempty"`
	MinImportance float64         `json:"min_importance,omitempty"`
	Where         json.RawMessage `json:"where,omitempty"`        // conditions on the metadata, such as {"cost": {"$gt": 100}}
	WhereFields   json.RawMessage `json:"where_fields,omitempty"` // the same, on keys such as "memory:updated_at" too
	Thread        string          `json:"thread,omitempty"`
	Exclude       []uuid.UUID     `json:"exclude,omitempty"`
	Working       bool            `json:"working,omitempty"` // search working memory instead
	Since         time.Time       `json:"since,omitzero"`    // only what occurred then or later
	Until         time.Time       `json:"until,omitzero"`    // only what occurred before then
	Deep          bool            `json:"deep,omitempty"`    // reorder the best with a cross-encoder, which is slower
}

// Hit is a recalled memory.
type Hit struct {
	ID         uuid.UUID       `json:"id"`
	Content    string          `json:"content"`
	Type       Type            `json:"type"`
	Score      float64         `json:"score"`  // 0 to 1, and comparable between queries
	Source     string          `json:"source"` // the strongest signal
	Speaker    string          `json:"speaker,omitempty"`
	OccurredAt time.Time       `json:"occurred_at"`
	Metadata   json.RawMessage `json:"metadata"`
	Why        Why             `json:"why"`
}

// Cite names the file, and the heading or page, that the memory is from. It is empty for one that is from none.
func (h Hit) Cite() string {
	var metadata struct {
		Cite string `json:"cite"`
	}
	_ = json.Unmarshal(h.Metadata, &metadata) // a caller's own metadata may use the key for something else
	return metadata.Cite
}

// Why explains a Hit's score.
type Why struct {
	Shares     map[string]float64 `json:"shares"`               // each signal's part of the score; they add up to 1
	Strength   float64            `json:"strength"`             // what importance, trust, age and use multiplied it by
	Speaker    float64            `json:"speaker"`              // under 1 if the query is about another speaker
	Length     float64            `json:"length"`               // under 1 for a very short or very long turn
	Similarity *float64           `json:"similarity,omitempty"` // cosine, where both vectors were known
	Terms      []string           `json:"terms"`                // the query's terms that it contains
	Scope      string             `json:"scope"`

	// These factors are 0 in a citation that was stored before they existed.
	Statement   float64     `json:"statement,omitempty"`    // under 1 if it seems to be a wish or a plan, or someone else's fact
	Replacement float64     `json:"replacement,omitempty"`  // over 1 if it seems to replace a match, and under 1 if it seems replaced
	Novelty     float64     `json:"novelty,omitempty"`      // over 1 for a turn with words that were new in its scope
	Asking      float64     `json:"asking,omitempty"`       // under 1 for a turn that asks
	FirstPerson float64     `json:"first_person,omitempty"` // over 1 for a turn about its speaker, and under 1 for one about others
	Detail      float64     `json:"detail,omitempty"`       // over 1 if it has the time or name that the query asks for
	Document    float64     `json:"document,omitempty"`     // under 1 for a file's chunk in a scope that holds source code
	Deep        float64     `json:"deep,omitempty"`         // under 1 if the cross-encoder prefers another
	ReplacedBy  []uuid.UUID `json:"replaced_by,omitempty"`  // later memories that may make it out of date, oldest first
}

// Result is the answer to a Query. With Warnings it is degraded, and whoever shows it should say so.
type Result struct {
	Hits     []Hit        `json:"hits"`
	Warnings []db.Warning `json:"warnings,omitempty"`
}

// Recall finds the memories that best answer a query, best first.
func (c *Client) Recall(ctx context.Context, q Query) (result Result, err error) {
	if err := checkText("the query", q.Text, q.Options.Thread, string(q.Options.Where), string(q.Options.WhereFields)); err != nil {
		return result, err
	}
	for _, kind := range q.Types {
		if !slices.Contains([]Type{Episodic, Semantic, Procedural, Strategic, Worldview, Goal}, kind) {
			return result, db.Invalid("Choose one of: episodic, semantic, procedural, strategic, worldview, goal.", "%.60q is not a known memory type", kind)
		}
	}
	result.Warnings, err = c.embedAndSearch(ctx, q.Text, orDefault(q.Scopes), &q.Options.Embedding, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `
			SELECT memory_id, content, memory_type, score, source, coalesce(speaker, ''), occurred_at, metadata, why
			FROM recall($1, $2, $3, $4::text[]::memory_type[], $5, $6, $7, $8)`,
			q.Text, cmp.Or(q.Limit, defaultLimit), orDefault(q.Scopes), q.Types, q.Filter, optional(q.AsOf), optional(q.TokenBudget), q.Options)
		result.Hits, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Hit])
		return err
	})
	return result, err
}
