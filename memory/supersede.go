package memory

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// Replaceable is a current memory that a newer one may make out of date.
type Replaceable struct {
	ID         uuid.UUID `json:"id"`
	Content    string    `json:"content"`
	OccurredAt time.Time `json:"occurred_at"`
	Likelihood float64   `json:"likelihood"` // from 0 to 1
}

// Guesses is MayReplace's answer. With Warnings it is degraded, and whoever shows it should say so.
type Guesses struct {
	Memories []Replaceable `json:"memories"`
	Warnings []db.Warning  `json:"warnings,omitempty"`
}

// MayReplace guesses which memories one makes out of date, likeliest first. It changes nothing: Supersede confirms a
// guess. text is that memory's content. The client embeds it where Postgres cannot, since a new memory has no vector yet.
func (c *Client) MayReplace(ctx context.Context, id uuid.UUID, text string) (result Guesses, err error) {
	var embedding Embedding
	result.Warnings, err = c.embedAndSearch(ctx, fmt.Sprintf("%.8000s", text), nil, &embedding, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `SELECT memory_id, content, occurred_at, likelihood FROM may_replace($1, $2)`, id, embedding)
		result.Memories, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Replaceable])
		return err
	})
	return result, err
}

// Supersede says that a newer memory replaces an older one, which only as-of and Timeline find afterwards.
func (c *Client) Supersede(ctx context.Context, oldID, newID uuid.UUID) error {
	return c.exec(ctx, `SELECT supersede($1, $2)`, oldID, newID)
}

// Unsupersede says that a memory is still true. It undoes a supersession, whoever made it, and dismisses the guesses
// that anything so far replaces it.
func (c *Client) Unsupersede(ctx context.Context, id uuid.UUID) error {
	return c.exec(ctx, `SELECT unsupersede($1)`, id)
}
