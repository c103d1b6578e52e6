package memory

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// GoalRecord is a goal, with its progress.
type GoalRecord struct {
	ID          uuid.UUID `json:"id"`
	Title       string    `json:"title"`
	Description string    `json:"description,omitempty"`
	Priority    string    `json:"priority"`
	Source      string    `json:"source"`
	ParentID    uuid.UUID `json:"parent_id,omitzero"`
	DueAt       time.Time `json:"due_at,omitzero"`
	IsOverdue   bool      `json:"is_overdue"`
	Progress    []struct {
		At       time.Time `json:"at"`
		Note     string    `json:"note,omitempty"`
		Priority string    `json:"priority,omitempty"`
	} `json:"progress"`
}

// Goals lists a scope's open goals, or all of them, the most pressing first.
func (c *Client) Goals(ctx context.Context, scope string, all bool) ([]GoalRecord, error) {
	return query(ctx, c, pgx.RowTo[GoalRecord], `
		SELECT to_jsonb(g) || jsonb_build_object('is_overdue', hexis.is_overdue(priority, due_at)) FROM goals AS g
		WHERE scope = $1 AND hexis.can_read(scope) AND ($2 OR hexis.is_open(priority)) ORDER BY priority, due_at, created_at`, scope, all)
}

// NewGoal is a goal to create. Title and Scope are required.
type NewGoal struct {
	Title       string
	Description string
	Scope       string
	Source      string // user_request, identity, derived, external or curiosity, the default
	Priority    string // active, backburner, completed, abandoned or queued, the default
	Parent      string // the goal that it is a step towards, as ResolveID takes it
	Due         string // as ParseTimeIn takes it, except that a month or a date means its end
}

// CreateGoal stores a goal and returns its id.
func (c *Client) CreateGoal(ctx context.Context, goal NewGoal) (uuid.UUID, error) {
	return value[uuid.UUID](ctx, c, `
		SELECT create_goal($1, $2, $3, hexis.to_enum('priority', $4, NULL::goal_priority),
		                   CASE WHEN $5 <> '' THEN hexis.resolve_id($5) END, hexis.coming_time($6, $7, p_is_deadline => true), $7)`,
		goal.Title, goal.Description, optional(goal.Source), cmp.Or(goal.Priority, "queued"), goal.Parent, goal.Due, goal.Scope)
}

// GoalUpdate is a new priority, a note, or both.
type GoalUpdate struct {
	Priority string
	Note     string  // the reason if the priority changes, and otherwise progress
	Scope    *string // if set, the goal must be in it
}

// UpdateGoal changes a goal.
func (c *Client) UpdateGoal(ctx context.Context, id uuid.UUID, update GoalUpdate) error {
	return c.exec(ctx, `SELECT hexis.update_goal($1, $2, $3, $4)`, id, optional(update.Priority), optional(update.Note), update.Scope)
}
