package memory

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// TimelineQuery names a matter, such as "where I live", or a person, place or project. Only Text is required.
type TimelineQuery struct {
	Embedding

	Text  string    `json:"-"`
	Scope string    `json:"-"`               // DefaultScope by default
	Limit int       `json:"limit,omitempty"` // the latest 50 by default
	Since time.Time `json:"since,omitzero"`  // inclusive
	Until time.Time `json:"until,omitzero"`  // exclusive
}

// TimelineEntry is one thing that was said of a matter.
type TimelineEntry struct {
	ID         uuid.UUID   `json:"id"`
	Content    string      `json:"content"`
	Speaker    string      `json:"speaker,omitempty"`
	OccurredAt time.Time   `json:"occurred_at"`
	Happened   string      `json:"happened,omitempty"` // the days that it tells of, if they are not when it was said
	Status     string      `json:"status"`             // current, superseded, or outdated, which is a guess
	ReplacedBy []uuid.UUID `json:"replaced_by,omitempty"`
}

// Timeline is the answer to a TimelineQuery. With Warnings it is degraded, and whoever shows it should say so.
type Timeline struct {
	Memories []TimelineEntry `json:"memories"`
	Warnings []db.Warning    `json:"warnings,omitempty"`
}

// Timeline lists what was said of one matter or name, oldest first, superseded memories included.
func (c *Client) Timeline(ctx context.Context, q TimelineQuery) (result Timeline, err error) {
	if err := checkText("the query", q.Text, q.Scope); err != nil {
		return result, err
	}
	result.Warnings, err = c.embedAndSearch(ctx, q.Text, []string{cmp.Or(q.Scope, DefaultScope)}, &q.Embedding, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `
			SELECT memory_id, content, coalesce(speaker, ''), occurred_at, coalesce(happened, ''), status, replaced_by FROM timeline($1, $2, $3)`,
			q.Text, cmp.Or(q.Scope, DefaultScope), q)
		result.Memories, err = pgx.CollectRows(rows, pgx.RowToStructByPos[TimelineEntry])
		return err
	})
	return result, err
}
