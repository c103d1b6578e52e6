package heartbeat

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// A Client reads and controls the heartbeat of one brain, and carries the user's messages. A [Service] runs the beats.
type Client struct{ db db.Querier }

// NewClient returns a client for the brain that querier is connected to.
func NewClient(querier db.Querier) *Client { return &Client{querier} }

// State is the view heartbeat_state. Obstacle says why no beat can start, and Hint what to do about it.
type State struct {
	State           string             `json:"state"`
	Obstacle        string             `json:"obstacle,omitempty"`
	Hint            string             `json:"hint,omitempty"`
	Energy          float64            `json:"current_energy"`
	MaxEnergy       float64            `json:"max_energy"`
	Mood            string             `json:"mood"`
	Drives          map[string]float64 `json:"drives"`
	Beats           int                `json:"heartbeat_count"`
	LastAt          time.Time          `json:"last_heartbeat_at,omitzero"`
	NextAt          time.Time          `json:"next_heartbeat_at,omitzero"`
	HasNews         bool               `json:"has_news"` // without any, the next beat is passed over
	Running         int64              `json:"running_heartbeat_id,omitempty"`
	Failures        int                `json:"failures"`
	LastError       string             `json:"last_error,omitempty"`
	PauseReason     string             `json:"pause_reason,omitempty"`
	WaitingMessages int                `json:"waiting_messages"`
	UnreadMessages  int                `json:"unread_messages"`
	DeliveryPaused  bool               `json:"is_delivery_paused"`
	ChannelsPaused  bool               `json:"are_channels_paused"`
	DeliveryError   string             `json:"delivery_error,omitempty"`
}

// State returns the agent's energy and mood, and what comes next.
func (c *Client) State(ctx context.Context) (State, error) {
	return db.Value[State](ctx, c.db, `SELECT to_jsonb(s) FROM heartbeat_state AS s`)
}

// Pause stops all beats until Resume. Chat and reminders go on.
func (c *Client) Pause(ctx context.Context, reason string) error {
	return db.Run(ctx, c.db, `SELECT pause_heartbeat($1)`, reason)
}

// PauseAtScreen is Pause for a user who gives the reason on the surface via, and so need not be sent it.
func (c *Client) PauseAtScreen(ctx context.Context, reason, via string) error {
	return db.Run(ctx, c.db, `SELECT hexis.pause_at_screen($1, $2)`, reason, via)
}

// Resume ends a pause, and reports whether there was one.
func (c *Client) Resume(ctx context.Context) (bool, error) {
	return db.Value[bool](ctx, c.db, `SELECT resume_heartbeat()`)
}

// Run starts a beat now, even during a chat, and returns its id or that of the beat that is already under way. It does
// not wait for the end.
func (c *Client) Run(ctx context.Context) (int64, error) {
	id, err := db.Value[int64](ctx, c.db, `SELECT coalesce((run_heartbeat_now() -> 'heartbeat_id')::bigint, 0)`)
	if id != 0 || err != nil {
		return id, err
	}
	state, err := c.State(ctx)
	if state.State == "running" || err != nil {
		return state.Running, err
	}
	return 0, &db.Error{Code: db.CodeRefused, Message: cmp.Or(state.Obstacle, "a beat has only just ended"), Hint: cmp.Or(state.Hint, "Try again.")}
}

// Beat is a row of the view heartbeats.
type Beat struct {
	ID           int64      `json:"id"`
	State        string     `json:"state"`
	StartedAt    time.Time  `json:"started_at"`
	EndedAt      time.Time  `json:"ended_at,omitzero"`
	Noticed      []string   `json:"noticed"`
	Steps        []BeatStep `json:"steps"`
	Summary      string     `json:"summary,omitempty"`
	Cause        string     `json:"cause,omitempty"`
	EnergyBefore float64    `json:"energy_before"`
	EnergySpent  float64    `json:"energy_spent"`
	Mood         string     `json:"mood,omitempty"`
	ErasedAt     time.Time  `json:"erased_at,omitzero"`
}

// BeatStep is one action that a beat chose.
type BeatStep struct {
	Action  string  `json:"action,omitempty"`
	Outcome string  `json:"outcome"`
	Cost    float64 `json:"cost"`
	Thought string  `json:"thought,omitempty"`
	Story   string  `json:"story,omitempty"`
}

// Log returns the latest beats, oldest first.
func (c *Client) Log(ctx context.Context, limit int) ([]Beat, error) {
	return db.Values[Beat](ctx, c.db, `SELECT to_jsonb(b) FROM (SELECT * FROM heartbeats ORDER BY id DESC LIMIT $1) AS b ORDER BY id`, limit)
}

// Beat returns one beat, with the steps that it has taken so far.
func (c *Client) Beat(ctx context.Context, id int64) (Beat, error) {
	return db.Value[Beat](ctx, c.db, `SELECT to_jsonb(b) FROM heartbeats AS b WHERE id = $1`, id)
}

// Message is a message from the agent, and a row of the view outbox: the agent's outbox is the user's inbox.
type Message struct {
	ID        uuid.UUID `json:"id"`
	Origin    string    `json:"origin"`
	Message   string    `json:"message"`
	Intent    string    `json:"intent"`
	State     string    `json:"state"`
	CreatedAt time.Time `json:"created_at"`
}

// Inbox returns the agent's latest messages to a scope, read or not, oldest first.
func (c *Client) Inbox(ctx context.Context, scope string, limit int) ([]Message, error) {
	return db.Values[Message](ctx, c.db, `
		SELECT to_jsonb(m) FROM (SELECT * FROM outbox WHERE scope = $1 ORDER BY position DESC LIMIT $2) AS m ORDER BY position`, scope, limit)
}

// Waiting returns the messages that Deliver would show, oldest first, and changes nothing.
func (c *Client) Waiting(ctx context.Context, scope string) ([]Message, error) {
	return db.Values[Message](ctx, c.db, `
		SELECT to_jsonb(m) FROM outbox AS m WHERE position IN (SELECT hexis.waiting_messages($1)) ORDER BY position`, scope)
}

// Deliver gives show the messages that are waiting. If show succeeds, they count as delivered by the surface via.
func (c *Client) Deliver(ctx context.Context, scope, via string, show func([]Message) error) error {
	return db.Translate(pgx.BeginFunc(ctx, c.db, func(tx pgx.Tx) error {
		messages, err := db.Values[Message](ctx, tx, `SELECT to_jsonb(m) FROM take_messages($1, $2) AS m`, via, scope)
		if err != nil {
			return err
		}
		return show(messages)
	}))
}

// MarkDelivered records that the user has read one message on the surface via.
func (c *Client) MarkDelivered(ctx context.Context, id uuid.UUID, via string) error {
	return db.Run(ctx, c.db, `SELECT mark_delivered($1, $2)`, id, via)
}

// Send leaves the agent a message, which brings its next beat forward, and returns the id of its memory.
func (c *Client) Send(ctx context.Context, scope, content string) (uuid.UUID, error) {
	return db.Value[uuid.UUID](ctx, c.db, `SELECT receive_message($1, $2)`, content, scope)
}
