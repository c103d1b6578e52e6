// Package setup does the work of `hexis init` and `hexis consent`, and has the types that the CLI sends to hexisd for it.
// Each step is independent and may be repeated.
package setup

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent/character"
	"hexis/internal/home/secrets"
	"hexis/internal/llm"
	"hexis/memory"
)

// Purposes lists what a model can be chosen for.
var Purposes = []consent.Purpose{consent.Chat, consent.Heartbeat, consent.Background}

// Identity is who the agent and its user are.
type Identity struct {
	Name     string             `json:"name"`
	UserName string             `json:"user_name"`
	TimeZone string             `json:"time_zone"`
	Beliefs  []character.Belief `json:"beliefs,omitzero"` // nil keeps the character that is there
	// Additions join whichever character there is, and outlast it.
	Additions []character.Belief `json:"additions,omitempty"`
}

// Settled is what came of setting an identity.
type Settled struct {
	Archived   []memory.Entry `json:"archived"` // the statements of the character that was replaced
	Boundaries []Boundary     `json:"boundaries"`
}

// Boundary is one of the agent's boundaries, and how far it is enforced.
type Boundary struct {
	Content     string `json:"content"`
	Enforcement string `json:"enforcement"`
}

// State is how far a brain has been set up.
type State struct {
	Identity

	Configured bool                       `json:"is_configured"`
	Ended      bool                       `json:"has_ended"` // the agent has terminated, and none has followed it
	Models     map[consent.Purpose]Choice `json:"models"`    // without the purposes that have none
}

// Choice is a model, with its consent or else its latest answer.
type Choice struct {
	consent.Model

	Consent consent.Record `json:"consent,omitzero"`
}

// Candidate is a model to try, with a key that is not stored yet, if there is one.
type Candidate struct {
	consent.Model

	Key string `json:"key,omitempty"`
}

// Read returns a brain's state.
func Read(ctx context.Context, brain db.Querier) (state State, err error) {
	err = brain.QueryRow(ctx, `
		SELECT hexis.setting_bool('agent.is_configured'), hexis.current_agent() IS NULL, hexis.setting_text('agent.name'),
		       hexis.setting_text('user.name'), hexis.setting_text('user.time_zone'),
		       (SELECT coalesce(jsonb_object_agg(purpose, to_jsonb(m) || jsonb_build_object('consent', hexis.standing_answer(m))), '{}')
		        FROM unnest($1::text[]) AS purpose, hexis.model_for(purpose) AS m
		        WHERE m.model IS NOT NULL)`, Purposes,
	).Scan(&state.Configured, &state.Ended, &state.Name, &state.UserName, &state.TimeZone, &state.Models)
	if err != nil {
		return State{}, fmt.Errorf("read the agent's settings: %w", db.Translate(err))
	}
	return state, nil
}

// Status is the agent's name and chat model. Obstacle says why it cannot chat, and is nil if it can.
type Status struct {
	Name, Model string
	Obstacle    *db.Error
}

// ReadStatus returns the agent's status.
func ReadStatus(ctx context.Context, brain db.Querier) (Status, error) {
	return db.Value[Status](ctx, brain, `SELECT agent_status()`)
}

// SetIdentity stores the names and the character, all or none.
func SetIdentity(ctx context.Context, brain db.Querier, identity Identity) (Settled, error) {
	return db.Value[Settled](ctx, brain, `SELECT hexis.settle_identity($1, $2, $3, $4, $5)`,
		identity.Name, identity.UserName, identity.TimeZone, identity.Beliefs, identity.Additions)
}

// FirstMemories returns what a model chose to remember as it consented.
func FirstMemories(ctx context.Context, brain db.Querier, model consent.Model) ([]memory.Entry, error) {
	return db.Value[[]memory.Entry](ctx, brain, `SELECT hexis.first_memories(hexis.to_model($1))`, model)
}

// BeginSuccessor gives a brain whose agent has ended a new one, to which no model has consented yet.
func BeginSuccessor(ctx context.Context, brain db.Querier) error {
	return db.Run(ctx, brain, `SELECT hexis.begin_agent()`)
}

// Choose makes a model the one that serves a purpose.
func Choose(ctx context.Context, brain db.Querier, purpose consent.Purpose, model consent.Model) error {
	return db.Run(ctx, brain, `SELECT hexis.choose_model($1, hexis.to_model($2))`, purpose, model)
}

var notInName = regexp.MustCompile(`[^A-Z0-9]+`)

// KeyName is the name to keep an endpoint's key under: the usual one at a provider's own address, and otherwise one
// made from the address, so that no endpoint's key replaces another's.
func KeyName(model consent.Model) (string, error) {
	origin, err := secrets.Origin(model.Endpoint())
	if err != nil {
		return "", err
	}
	for _, provider := range llm.Providers() {
		if provider.KeyName != "" && strings.HasPrefix(provider.BaseURL, origin+"/") {
			return provider.KeyName, nil
		}
	}
	parsed, err := url.Parse(origin)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("HEXIS_KEY_%.80s", notInName.ReplaceAllString(strings.ToUpper(parsed.Host), "_")), nil
}
