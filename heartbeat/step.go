package heartbeat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent"
	"hexis/internal/llm"
	"hexis/internal/tools"
	"hexis/memory"
	"hexis/worker"
)

const chatPoll = 10 * time.Second

// A step takes the running beat from one state to the next.
type step struct {
	batch *worker.Batch
	loop  *agent.Loop
	known *tools.Registry // the loop has only those that are offered

	beat     int64
	state    string
	lastWill string
}

func (s *Service) step(ctx context.Context, batch *worker.Batch) error {
	next := &step{batch: batch, loop: &agent.Loop{
		Gate: s.cfg.Gate, Brain: batch.Pool, Purpose: consent.Heartbeat, Tools: new(tools.Registry), OneToolCall: true,
		Caller: tools.Caller{Surface: tools.Heartbeat, Scope: memory.DefaultScope, ReadScopes: []string{"self"}, Services: s.cfg.Services},
	}}
	var wait string
	err := batch.Pool.QueryRow(ctx, `SELECT * FROM hexis.next_step()`).Scan(&next.beat, &next.state, &next.lastWill, &wait)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return fmt.Errorf("find the next step: %w", db.Translate(err))
	case wait != "":
		return worker.Postpone(chatPoll, errors.New(wait))
	case next.state == "confirming":
		return next.confirm(ctx)
	}

	if next.known, err = s.cfg.Tools(ctx, batch.Pool); err != nil {
		return fmt.Errorf("find the tools: %w", err)
	}
	if next.loop.Tools, err = offered(ctx, batch.Pool, next.beat, next.known); err != nil {
		return err
	}
	if next.state == "acting" {
		return next.act(ctx)
	}
	return next.decide(ctx)
}

// commit writes a step's outcome with its job, unless the beat has been ended meanwhile.
func (s *step) commit(ctx context.Context, effect func(tx pgx.Tx) error) error {
	s.batch.Again()
	return s.batch.Commit(ctx, func(tx pgx.Tx, _ []worker.Job) error {
		var held bool
		if err := tx.QueryRow(ctx, `SELECT hexis.hold_beat($1, $2)`, s.beat, s.state).Scan(&held); err != nil || !held {
			return err
		}
		return effect(tx)
	})
}

// record commits one call of a function whose first argument is the beat.
func (s *step) record(ctx context.Context, query string, args ...any) error {
	return s.commit(ctx, func(tx pgx.Tx) error {
		return db.Run(ctx, tx, query, slices.Concat([]any{s.beat}, args)...)
	})
}

// fail ends the beat because the model failed. If this worker is only stopping, the step is left for another.
func (s *step) fail(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	return s.record(ctx, `SELECT hexis.fail_beat($1, $2)`, db.Storable(cause.Error()))
}

func (s *step) decide(ctx context.Context) error {
	response, err := s.think(ctx, s.prompt)
	if err != nil {
		return s.fail(ctx, err)
	}
	reply := response.Message
	if len(reply.ToolCalls) == 0 && !response.Truncated && !response.Filtered {
		if reply, err = s.asAnswer(ctx, reply); err != nil {
			return err
		}
	}
	var chosen llm.ToolCall
	var calls json.RawMessage
	if len(reply.ToolCalls) > 0 {
		chosen = reply.ToolCalls[0]
		if calls, err = json.Marshal(reply.ToolCalls); err != nil {
			return s.fail(ctx, fmt.Errorf("the model's call cannot be stored: %w", err))
		}
	}
	return s.record(ctx, `SELECT hexis.record_reply($1, $2, $3, $4, $5)`,
		db.Storable(reply.Content), db.Storable(chosen.Name), db.Storable(chosen.Arguments), calls)
}

// spokenID marks a call that the model did not make, but that stands for its plain words.
const spokenID = "spoken"

// asAnswer turns plain words into a call of reach_out_user if a message of the user's awaits an answer. Boundaries and
// costs then apply to them as to any other.
func (s *step) asAnswer(ctx context.Context, reply llm.Message) (llm.Message, error) {
	words := strings.TrimSpace(db.Storable(reply.Content))
	awaited, err := db.Value[bool](ctx, s.batch.Pool, `SELECT hexis.awaits_answer($1)`, s.beat)
	if err != nil || !awaited || words == "" {
		return reply, err
	}
	arguments, err := json.Marshal(spokenAnswer{words})
	return llm.Message{ToolCalls: []llm.ToolCall{{ID: spokenID, Name: "reach_out_user", Arguments: string(arguments)}}}, err
}

type spokenAnswer struct {
	Message string `json:"message"`
}

// act runs the first of the model's calls. The model must see that result before it chooses another.
func (s *step) act(ctx context.Context) error {
	var calls []llm.ToolCall
	err := s.batch.Pool.QueryRow(ctx, `SELECT calls FROM hexis.beat_steps WHERE beat_id = $1 AND outcome = 'pending'`, s.beat).Scan(&calls)
	if errors.Is(err, pgx.ErrNoRows) { // the beat has just been ended
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the chosen action: %w", db.Translate(err))
	}
	if err := s.loop.FitResults(ctx); err != nil {
		return s.fail(ctx, err)
	}
	call := calls[0]
	tool, err := s.known.Find(tools.Heartbeat, call.Name)
	if err != nil {
		_, err = s.loop.Tools.Find(tools.Heartbeat, call.Name) // lists only what is offered
		unknown, _ := errors.AsType[*db.Error](err)
		unknown.Code = "unknown_action"
		return s.commit(ctx, func(tx pgx.Tx) error { return s.settle(ctx, tx, tools.Spec{}, agent.Refuse(call, unknown), len(calls)) })
	}

	s.loop.Tools = s.known // one that is not offered just now can say why

	// A slow tool works outside the brain, so it cannot be part of the transaction.
	var outcome agent.Outcome
	if tool.Slow {
		if outcome, err = s.attempt(ctx, s.batch.Pool, tool.Spec, call); err != nil {
			return err
		}
	}
	return s.commit(ctx, func(tx pgx.Tx) (err error) {
		if !tool.Slow {
			if outcome, err = s.attempt(ctx, tx, tool.Spec, call); err != nil {
				return err
			}
		}
		return s.settle(ctx, tx, tool.Spec, outcome, len(calls))
	})
}

// attempt runs a call if the brain allows it.
func (s *step) attempt(ctx context.Context, querier db.Querier, tool tools.Spec, call llm.ToolCall) (agent.Outcome, error) {
	var refusal *db.Error
	err := querier.QueryRow(ctx, `SELECT (SELECT to_jsonb(r) FROM hexis.action_refusal($1, $2, $3, $4) AS r)`,
		s.beat, tool.Name, tool.Energy, tool.ReadOnly).Scan(&refusal)
	if err != nil {
		return agent.Outcome{}, fmt.Errorf("check an action: %w", err)
	}
	if refusal != nil {
		return agent.Refuse(call, refusal), nil //nolint:nilerr // a refusal is an outcome, which the model is told
	}
	return s.loop.Act(ctx, querier, call)
}

func (s *step) settle(ctx context.Context, tx pgx.Tx, tool tools.Spec, outcome agent.Outcome, calls int) error {
	result := outcome.Message.Content
	if outcome.Message.ToolCallID == spokenID && outcome.Failure == nil {
		result = "That was sent as your answer. Do anything that it promised, and then rest."
	}
	if calls > 1 {
		result += "\nThis was your first call. The others were not run: take one action at a time."
	}
	var cites []uuid.UUID
	for _, cite := range outcome.Result.Cites {
		cites = append(cites, cite.ID)
	}
	var failure *db.Error
	if outcome.Failure != nil {
		failure = &db.Error{Code: outcome.Failure.Code, Message: db.Storable(outcome.Failure.Message)}
	}
	return db.Run(ctx, tx, `SELECT hexis.record_action($1, $2, $3, $4, $5, $6, $7)`,
		s.beat, tool.Energy, tool.ReadOnly, db.Storable(result), string(outcome.Result.Output), failure, cites)
}

// essentials are listed first, because a small context window keeps only the first tools.
var essentials = []string{"rest", "pause_heartbeat", "terminate", "recall", "reach_out_user", "reprioritize", "remember", "reflect"}

// offered returns the tools that the brain offers a beat, each described with its price.
func offered(ctx context.Context, brain db.Querier, beat int64, known *tools.Registry) (*tools.Registry, error) {
	all := known.First(essentials...).List(tools.Heartbeat)
	names, energies := make([]string, len(all)), make([]int, len(all))
	for i, tool := range all {
		names[i], energies[i] = tool.Name, tool.Energy
	}

	rows, _ := brain.Query(ctx, `
		SELECT place - 1, hexis.action_cost(name, energy)::text
		FROM unnest($1::text[], $2::int[]) WITH ORDINALITY AS tool (name, energy, place)
		WHERE hexis.is_offered($3, name) ORDER BY place`, names, energies, beat)
	priced, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*tools.Tool, error) {
		var place int
		var cost string
		err := row.Scan(&place, &cost)
		tool := *all[place]
		tool.Description += " Costs " + cost + "."
		return &tool, err
	})
	if err != nil {
		return nil, fmt.Errorf("price the actions: %w", db.Translate(err))
	}
	return new(tools.Registry).With(priced...)
}
