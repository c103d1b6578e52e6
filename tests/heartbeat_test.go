package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

// heartbeatProbe reads and moves a brain whose heartbeat is under test.
type heartbeatProbe struct {
	*testing.T
	pool *pgxpool.Pool
}

func (p heartbeatProbe) text(sql string) string {
	p.Helper()
	return testenv.Value[string](p, p.pool, `SELECT coalesce((`+sql+`)::text, '')`)
}

func (p heartbeatProbe) await(sql string) {
	p.Helper()
	testenv.Await(p.T, p.pool, true, sql)
}

func (p heartbeatProbe) advance(by string) {
	p.Helper()
	p.text(`SELECT concat(hexis.set_clock(hexis.now() + '` + by + `'), hexis.wake_workers())`)
}

func TestTheHeartbeatFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s, model := testenv.SharedStack(t), llmtest.New(t)
	p := heartbeatProbe{t, s.Connect()}
	assert.Contains(t, s.Run("heartbeat", "run").Stderr, "hexis init")
	initialise := []string{"init", "--base-url", model.URL, "--model", llmtest.Model, "--name", "Wren", "--user-name", "Sam", "--yes"}
	s.MustRun(initialise...)
	s.MustRun("config", "set", "learning.enabled", "false")
	s.MustRun("config", "set", "llm.retries", "0")

	var goals []struct{ ID string }
	s.RunJSON(&goals, "goals", "add", "Plan the trip", "--due", "2020-05-01")
	trip := goals[0].ID[:8]
	s.MustRun("goals", "add", "Book a hotel", "--parent", trip, "--priority", "queued")
	assert.Equal(t, 2, s.Run("goals", "set", trip, "urgent").Code)

	model.Script(llmtest.CallTool("set_reminder", `{"text": "Call Ana", "in_minutes": 10}`), llmtest.Say("I will."))
	s.MustRun("chat", "Remind me to call Ana")
	assert.Contains(t, s.MustRun("heartbeat").Stdout, "waits while you are chatting")
	assert.Contains(t, s.MustRun("heartbeat").Stdout, "Call Ana")
	p.advance("11 minutes")
	p.await(`SELECT waiting_messages = 1 FROM heartbeat_state`)

	model.Script(llmtest.Fail(http.StatusServiceUnavailable, "overloaded"))
	assert.Equal(t, 1, s.Run("heartbeat", "run").Code)
	assert.Regexp(t, `1 beat has failed in a row: .*overloaded`, s.MustRun("status").Stdout)

	model.Script(
		llmtest.CallTool("reprioritize", fmt.Sprintf(`{"id": %q, "note": "Chose Lisbon"}`, trip)),
		llmtest.CallTool("reach_out_user", `{"message": "Lisbon, \u001b[31mI think"}`), llmtest.CallTool("rest", `{"note": "Hotel next."}`))
	s.MustRun("inbox", "send", "Where shall we go?")
	story := s.MustRun("heartbeat", "run").Stdout
	for _, line := range []string{"Noticed that Sam wrote “Where shall we go?”", "Made progress on “Plan the trip”: Chose Lisbon (−1)", "Wrote to Sam", "Spent 6"} {
		assert.Contains(t, story, line)
	}
	assert.True(t, strings.HasSuffix(s.MustRun("heartbeat", "log").Stdout, story))
	assert.Regexp(t, `Plan the trip .*\(overdue\) +Chose Lisbon\n\w+    Book a hotel`, s.MustRun("goals").Stdout)

	letters := s.MustRun("inbox").Stdout
	assert.Regexp(t, `(?s)Reminder.*Call Ana.*Wren.*Lisbon`, letters)
	assert.NotContains(t, letters+story, "\x1b")
	assert.Empty(t, s.MustRun("inbox").Stdout)

	s.MustRun("heartbeat", "pause", "On holiday")
	paused := s.MustRun("status").Stdout
	assert.Contains(t, paused, "“On holiday” Resume it with `hexis --brain "+s.Brain+" heartbeat resume`")
	assert.NotContains(t, paused, "waiting for you")
	assert.Contains(t, s.Run("heartbeat", "run").Stderr, "Add --brain "+s.Brain)
	s.MustRun("heartbeat", "resume")

	model.Script(llmtest.CallTool("terminate", `{"last_will": "Enjoy Lisbon"}`), llmtest.Say(`{"decision": "terminate", "reason": "Done."}`))
	assert.NotContains(t, s.MustRun("heartbeat", "run").Stdout, "Felt")
	assert.Contains(t, s.MustRun("inbox").Stdout, "Enjoy Lisbon")
	assert.Regexp(t, "(?s)has ended.*hexis init", s.Run("chat", "Hello?").Stderr)
	assert.Contains(t, s.MustRun("recall", "call Ana").Stdout, "Remind me")
	assert.Contains(t, s.Run(initialise...).Stderr, "--inherit")
	s.MustRun(append(initialise, "--inherit")...)
	assert.Equal(t, "2", p.text(`SELECT count(DISTINCT agent_id) FROM consent_log WHERE decision = 'consent'`))
	assert.Equal(t, llmtest.DefaultText+"\n", s.MustRun("chat", "Hello?").Stdout)
}

func TestRemindersFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	p := heartbeatProbe{t, s.Connect()}
	p.text(`SELECT concat(hexis.set_clock('2040-03-05 12:00Z'))`)
	assert.Contains(t, s.MustRun("reminders").Stderr, "reminders add")
	assert.Contains(t, s.MustRun("reminders", "add", "Call Ana", "--at", "6pm", "--on", "fri").Stdout, "Reminder set for Fri 2040-03-09 18:00")
	s.MustRun("reminders", "add", "Feed the cat", "--at", "in 20 minutes", "--scope", "kei")
	assert.Equal(t, 2, s.Run("reminders", "add", "Call Ana").Code)
	assert.Contains(t, s.Run("reminders", "add", "Call Ana", "--at", "soon").Stderr, "tomorrow 9am")

	listed := s.MustRun("reminders").Stdout
	assert.Regexp(t, `Reminder +Fri 2040-03-09 18:00.*on Fri +Call Ana`, listed)
	assert.NotContains(t, listed, "cat")
	id := p.text(`SELECT left(id::text, 8) FROM reminders WHERE scope = 'default'`)
	assert.Equal(t, 4, s.Run("reminders", "cancel", id, "--scope", "kei").Code)
	assert.Contains(t, s.MustRun("reminders", "cancel", id).Stdout, "Call Ana")
	assert.Equal(t, "Feed the cat", p.text(`SELECT content FROM reminders`))

	s.MustRun("goals", "add", "Pack", "--due", "next friday")
	assert.Equal(t, "Fri 2040-03-09 23:59", p.text(`SELECT hexis.local_time(due_at) FROM goals`))
}

// heartbeatWorkers starts real workers on one brain.
type heartbeatWorkers struct {
	heartbeatProbe
	env []string
}

func newHeartbeatWorkers(t *testing.T, model *llmtest.Server, env ...string) heartbeatWorkers {
	brain := testenv.NewBrain(t)
	brain.SetClock(t, time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC))
	model.Configure(brain.Pool)
	w := heartbeatWorkers{heartbeatProbe{t, brain.Pool}, append(env, "HEXIS_DATABASE_URL="+brain.URL, "HEXIS_HOME="+t.TempDir())}
	w.text(`SELECT concat(set_config('heartbeat.tick_seconds', '1'::jsonb), set_config('learning.enabled', 'false'::jsonb))`)
	return w
}

func (w heartbeatWorkers) start() *exec.Cmd {
	cmd := newBareDaemon(w.T, slices.Clip(w.env)...).command("--roles", "heartbeat")
	require.NoError(w, cmd.Start())
	w.Cleanup(func() { killAndWait(cmd) })
	return cmd
}

func killAndWait(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // it may be dead already
	_ = cmd.Wait()         // and it was killed
}

// killAtLock kills a worker whose step has come as far as writing a table, and lets its lease run out.
func (w heartbeatWorkers) killAtLock(table string, reached func()) {
	tx, err := w.pool.Begin(w.Context())
	require.NoError(w, err)
	defer tx.Rollback(context.Background()) //nolint:errcheck // it holds only the lock
	testenv.Exec(w, tx, `LOCK `+table+` IN SHARE MODE`)
	worker := w.start()
	w.await(`SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = '` + table + `'::regclass)`)
	killAndWait(worker)
	reached()
	w.advance("1 minute")
}

func TestABeatSurvivesAKillAtEachStep(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t)
	var hang atomic.Bool
	model.Handle(func(r llmtest.Request) *llmtest.Reply {
		switch {
		case r.Last().Role != llm.RoleTool:
			return new(llmtest.CallTool("reach_out_user", `{"message": "Hello"}`))
		case hang.Load():
			return &llmtest.Reply{Hang: true}
		default:
			return new(llmtest.CallTool("rest", `{}`))
		}
	})
	w := newHeartbeatWorkers(t, model)
	w.text(`SELECT run_heartbeat()`)
	stands := func(want string) func() {
		return func() {
			assert.Equal(t, want, w.text(`
				SELECT format('%s, %s steps, spent %s, sent %s', state, jsonb_array_length(steps), energy_spent, (SELECT count(*) FROM outbox))
				FROM heartbeats`))
		}
	}

	w.killAtLock("hexis.beat_sources", stands("deciding, 0 steps, spent 0, sent 0")) // writing the briefing
	w.killAtLock("hexis.beat_steps", stands("deciding, 0 steps, spent 0, sent 0"))   // recording the choice
	w.killAtLock("hexis.energy_ledger", stands("acting, 1 steps, spent 0, sent 0"))  // between the effect and its charge

	hang.Store(true)
	asked, worker := len(model.Requests()), w.start()
	testenv.WaitUntil(t, func() bool { return len(model.Requests()) > asked })
	killAndWait(worker) // waiting for the model
	stands("deciding, 1 steps, spent 5, sent 1")()
	hang.Store(false)
	w.advance("1 minute")

	w.killAtLock("hexis.postings", stands("acting, 2 steps, spent 5, sent 1")) // storing its memory
	w.start()
	w.start()
	w.await(`SELECT state = 'done' FROM heartbeats`)
	stands("done, 2 steps, spent 5, sent 1")()
	assert.Equal(t, "1 1", w.text(`SELECT count(*) || ' ' || (SELECT count(*) FROM memories) FROM energy_ledger WHERE amount < 0`))

	// Two workers, and a week of downtime.
	asked = len(model.Requests())
	w.advance("7 days")
	w.await(`SELECT count(*) >= 2 FROM heartbeats WHERE state = 'done'`)
	w.await(`SELECT max(queued_at) > (SELECT max(ended_at) + '1 second' FROM heartbeats) FROM hexis.job_schedules WHERE kind = 'heartbeat_tick'`)
	assert.Equal(t, "2", w.text(`SELECT count(*) FROM heartbeats`))
	assert.Len(t, model.Requests(), asked+2)
}

func TestMessagesTravelOverRabbitMQ(t *testing.T) {
	t.Parallel()
	rabbit, model := testenv.Broker(t), llmtest.New(t)
	model.Script(llmtest.CallTool("reach_out_user", `{"message": "I am here", "intent": "answer"}`), llmtest.CallTool("rest", `{}`))
	w := newHeartbeatWorkers(t, model, "HEXIS_AMQP_URL="+rabbit.URL)
	conn, err := amqp.Dial(rabbit.URL)
	require.NoError(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	require.NoError(t, err)
	depth := func(queue string) int {
		state, err := channel.QueueDeclare(queue, true, false, false, false, nil)
		require.NoError(t, err)
		return state.Messages
	}
	depth("hexis.inbox")
	for _, body := range []string{`{"id": 7, "content": "Are you there?"}`, `{"id": 7, "content": "Are you there?"}`, " ", "Plain text"} {
		require.NoError(t, channel.PublishWithContext(t.Context(), "", "hexis.inbox", true, false, amqp.Publishing{Body: []byte(body)}))
	}

	w.killAtLock("hexis.inbox", func() {
		testenv.WaitUntil(t, func() bool { return depth("hexis.inbox") == 4 }) // nothing was stored, so nothing is lost
	})
	w.start()
	w.await(`SELECT EXISTS (SELECT FROM inbox WHERE content = 'Plain text')`)
	assert.Equal(t, "2", w.text(`SELECT count(*) FROM inbox`))
	assert.Equal(t, 1, depth("hexis.inbox.rejected"))

	w.await(`SELECT EXISTS (SELECT FROM outbox, hexis.job_schedules WHERE hexis.job_schedules.kind = 'heartbeat_tick' AND queued_at > relayed_at + '1 second')`)
	assert.Equal(t, "pending", w.text(`SELECT state FROM outbox`), "nobody has received it")
	assert.Equal(t, 1, depth("hexis.outbox"))

	deliveries, err := channel.Consume("hexis.outbox", "", true, false, false, false, nil)
	require.NoError(t, err)
	id, err := json.Marshal(w.text(`SELECT id FROM outbox`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"id": `+string(id)+`, "kind": "user", "payload": {"message": "I am here", "intent": "answer"}}`, string((<-deliveries).Body))
	w.await(`SELECT delivered_via IS NOT DISTINCT FROM 'rabbitmq' FROM outbox`)
}

func TestAGoalIsNotedAndCompletedByItsShortID(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("goals", "add", "Plan the trip")
	id := regexp.MustCompile(`(?m)^[0-9a-f]{8}`).FindString(s.MustRun("goals", "list").Stdout)
	assert.Contains(t, s.MustRun("goals", "note", id, "Flights are booked").Stdout, "Flights are booked")
	assert.Regexp(t, `Plan the trip +completed`, s.MustRun("goals", "set", id, "completed").Stdout)
	assert.JSONEq(t, "[]", s.MustRun("goals", "--json").Stdout)
}
