package tools

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// RemindersToolset is the tools with which the agent sets things for later.
const RemindersToolset = "reminders"

func init() {
	register(
		New(Spec{
			Name: "set_reminder", Toolset: RemindersToolset, Surfaces: Agent,
			Description: "Send the user a reminder later, once or repeatedly. With task, you are woken to do it yourself instead.",
		}, setReminder),
		New(Spec{
			Name: "list_reminders", Toolset: RemindersToolset, Surfaces: Agent, ReadOnly: true,
			Description: "List the reminders and tasks to come.",
		}, listReminders),
		New(Spec{
			Name: "cancel_reminder", Toolset: RemindersToolset, Surfaces: Agent, Destructive: true,
			Description: "Cancel a reminder or task.",
		}, cancelReminder),
	)
}

type setReminderInput struct {
	Text      string   `json:"text"`
	At        string   `json:"at,omitempty" jsonschema:"The first time, by the user's clock: 2025-03-31T14:30, or 18:00 for the next"`
	InMinutes int      `json:"in_minutes,omitempty" jsonschema:"Instead of at"`
	Every     string   `json:"every,omitempty" jsonschema:"day, 2 weeks, 6 hours..."`
	Weekdays  []string `json:"weekdays,omitempty" jsonschema:"mon, tue..."`
	Task      bool     `json:"task,omitempty"`
}

type reminder struct {
	ID      uuid.UUID `json:"id"`
	Text    string    `json:"text"`
	Next    string    `json:"next"`
	Repeats string    `json:"repeats,omitempty"`
	Task    bool      `json:"task,omitempty"`
}

func setReminder(ctx context.Context, call *Call, in setReminderInput) (reminder, error) {
	if (in.At == "") == (in.InMinutes == 0) {
		return reminder{}, db.Invalid("Give either at or in_minutes.", "a reminder needs one time")
	}
	id, err := db.Value[uuid.UUID](ctx, call.DB, `
		SELECT create_reminder($1, coalesce(hexis.coming_time($2, $4), hexis.now() + $3::float * interval '1 minute'), $4,
		                       jsonb_build_object('every', nullif($5, ''), 'weekdays', $6::text[], 'task', $7::boolean,
		                                          'cites', hexis.quoted_in_turn($8, $1)))`,
		in.Text, in.At, in.InMinutes, call.Scope, in.Every, in.Weekdays, in.Task, call.Turn)
	if err == nil && call.Surface == Heartbeat {
		err = db.Run(ctx, call.DB, `SELECT hexis.vet_beats_reminder($1)`, id)
	}
	if err != nil {
		return reminder{}, err
	}
	set, err := call.reminders(ctx, &id)
	if err != nil {
		return reminder{}, err
	}
	return set[0], nil
}

type listRemindersOutput struct {
	Reminders []reminder `json:"reminders"`
	LeftOut   int        `json:"left_out,omitempty"`
}

func listReminders(ctx context.Context, call *Call, _ struct{}) (out listRemindersOutput, err error) {
	all, err := call.reminders(ctx, nil)
	if err != nil {
		return out, err
	}
	out.Reminders, out.LeftOut = Fit(all, call.MaxTokens)
	quoted, err := db.Value[[]uuid.UUID](ctx, call.DB, `SELECT hexis.quoted_by_reminders($1)`, call.Scope)
	call.Cite(quoted...)
	return out, err
}

// reminders returns the scope's reminders, soonest first, or only the one with an id.
func (c *Call) reminders(ctx context.Context, id *uuid.UUID) ([]reminder, error) {
	rows, _ := c.DB.Query(ctx, `
		SELECT id, left(content, 300), coalesce(hexis.local_time(next_at, scope), 'now'), coalesce(repeats, ''), is_task
		FROM reminders WHERE scope = $1 AND id = coalesce($2, id) ORDER BY next_at NULLS FIRST`, c.Scope, id)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[reminder])
}

type cancelReminderInput struct {
	ID string `json:"id"`
}

type cancelReminderOutput struct {
	Cancelled uuid.UUID `json:"cancelled"`
}

func cancelReminder(ctx context.Context, call *Call, in cancelReminderInput) (cancelReminderOutput, error) {
	id, err := db.Value[uuid.UUID](ctx, call.DB, `SELECT id FROM hexis.resolve_reminder($1, $2) AS id, cancel_reminder(id)`, in.ID, call.Scope)
	return cancelReminderOutput{Cancelled: id}, err
}
