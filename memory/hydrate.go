package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
)

const defaultTokenBudget = 2000

// HydrateQuery is what to gather context for. Only Text is required.
type HydrateQuery struct {
	Text        string
	TokenBudget int      // 2,000 by default
	Scopes      []string // DefaultScope by default
	Options     HydrateOptions
}

// HydrateOptions are the less common parts of a HydrateQuery.
type HydrateOptions struct {
	Embedding

	MinScore *float64        `json:"min_score,omitempty"` // the setting hydrate.min_score by default
	Exclude  []uuid.UUID     `json:"exclude,omitempty"`   // what the prompt has already
	Filter   json.RawMessage `json:"filter,omitempty"`
	Where    json.RawMessage `json:"where,omitempty"` // conditions on the metadata, as for Recall
	AsOf     time.Time       `json:"as_of,omitzero"`
	Since    time.Time       `json:"since,omitzero"`     // recall only what occurred then or later
	Until    time.Time       `json:"until,omitzero"`     // recall only what occurred before then
	Profile  *bool           `json:"profile,omitempty"`  // included by default
	Identity *bool           `json:"identity,omitempty"` // included by default, if the client may read the scope self
	IDs      bool            `json:"ids,omitempty"`      // label entries with the short ids that tools accept
	Deep     bool            `json:"deep,omitempty"`     // reorder the best with a cross-encoder, which is slower
}

// Entry is a piece of identity, a goal or a working memory.
type Entry struct {
	ID      uuid.UUID `json:"id"`
	Content string    `json:"content"`
}

// Hydration is what an agent should have in mind for a query. Text holds all of it, ready for a prompt.
type Hydration struct {
	Text          string         `json:"text"`
	Tokens        int            `json:"tokens"`
	Identity      []Entry        `json:"identity"`
	Profile       []ProfileEntry `json:"profile"`
	Goals         []Entry        `json:"goals"`
	WorkingMemory []Entry        `json:"working_memory"`
	Memories      []Hit          `json:"memories"` // a long one's Content is an excerpt
	LeftOut       map[string]int `json:"left_out"` // how many did not fit, by the name of their array
	Warnings      []db.Warning   `json:"warnings,omitempty"`
}

// Hydrate packs identity, the profile, goals, working memory and the relevant memories into a budget of tokens.
func (c *Client) Hydrate(ctx context.Context, q HydrateQuery) (result Hydration, err error) {
	if err := checkText("the query", q.Text); err != nil {
		return result, err
	}
	warnings, err := c.embedAndSearch(ctx, q.Text, orDefault(q.Scopes), &q.Options.Embedding, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT hydrate($1, $2, nullif($3::text[], '{}'), $4)`,
			q.Text, cmp.Or(q.TokenBudget, defaultTokenBudget), q.Scopes, q.Options).Scan(&result)
	})
	result.Warnings = warnings
	return result, err
}
