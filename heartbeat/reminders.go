package heartbeat

import (
	"context"
	"time"

	"github.com/google/uuid"

	"hexis/db"
)

// Reminder is a row of the view reminders.
type Reminder struct {
	ID      string    `json:"id"`
	Content string    `json:"content"`
	IsTask  bool      `json:"is_task"`
	NextAt  time.Time `json:"next_at,omitzero"`
	Repeats string    `json:"repeats,omitempty"`
}

// NewReminder is a reminder to set. Content and At are required.
type NewReminder struct {
	Content  string
	At       string   // by the scope's clock: 2027-05-01T18:00, "18:00", "tomorrow 9am", "next friday" or "in 20 minutes"
	Every    string   // a period, such as "day" or "2 weeks"
	Weekdays []string // such as "mon"
	IsTask   bool     // the heartbeat is to do it
}

// Reminders lists a scope's reminders and tasks, soonest first.
func (c *Client) Reminders(ctx context.Context, scope string) ([]Reminder, error) {
	return db.Values[Reminder](ctx, c.db, `SELECT to_jsonb(r) FROM reminders AS r WHERE scope = $1 ORDER BY next_at NULLS FIRST`, scope)
}

// SetReminder sets a reminder or a task, and returns it.
func (c *Client) SetReminder(ctx context.Context, scope string, r NewReminder) (Reminder, error) {
	if r.At == "" {
		return Reminder{}, db.Invalid(`Give one such as 18:00, "tomorrow 9am" or "in 20 minutes".`, "a reminder needs a time")
	}
	id, err := db.Value[uuid.UUID](ctx, c.db, `
		SELECT create_reminder($1, hexis.coming_time($2, $3), $3,
		                       jsonb_build_object('every', nullif($4, ''), 'weekdays', $5::text[], 'task', $6::boolean))`,
		r.Content, r.At, scope, r.Every, r.Weekdays, r.IsTask)
	if err != nil {
		return Reminder{}, err
	}
	return db.Value[Reminder](ctx, c.db, `
		SELECT coalesce((SELECT to_jsonb(r) FROM reminders AS r WHERE id = $1), -- unless it has fired already
		                jsonb_build_object('id', $1::uuid, 'content', $2::text))`, id, r.Content)
}

// CancelReminder stops a scope's reminder or task, named by its id or the first eight digits, and returns it as it was.
func (c *Client) CancelReminder(ctx context.Context, scope, reference string) (Reminder, error) {
	return db.Value[Reminder](ctx, c.db, `
		SELECT to_jsonb(r) FROM hexis.resolve_reminder($1, $2) AS named JOIN reminders AS r ON r.id = named, cancel_reminder(named)`, reference, scope)
}
