package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/testenv"
)

func hookInput(event, session, transcript, folder string) string {
	return fmt.Sprintf(`{"hook_event_name": %q, "session_id": %q, "transcript_path": %q, "cwd": %q, "source": "startup", "prompt": "Is the connection pool too small?"}`,
		event, session, transcript, folder)
}

func TestHooksCarryOneSessionIntoTheNext(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	s.RunJSON(&settings, "mcp", "config", "claude-code", "--hooks")
	repository := folderOf(t, map[string]string{".git/HEAD": "", "src/main.go": ""})
	transcript := filepath.Join(folderOf(t, map[string]string{sampleSession + ".jsonl": sessionIn(t, repository)}), sampleSession+".jsonl")

	// fire runs the printed command as Claude Code does, and returns the context that it adds.
	fire := func(event, session, folder string) string {
		hook := exec.Command("sh", "-c", settings.Hooks[event][0].Hooks[0].Command)
		hook.Env, hook.Stdin, hook.Stderr = []string{}, strings.NewReader(hookInput(event, session, transcript, folder)), t.Output()
		output, err := hook.Output()
		require.NoError(t, err)
		if len(output) == 0 {
			return ""
		}
		var answer struct {
			HookSpecificOutput struct{ HookEventName, AdditionalContext string }
		}
		require.NoError(t, json.Unmarshal(output, &answer))
		require.Equal(t, event, answer.HookSpecificOutput.HookEventName)
		return answer.HookSpecificOutput.AdditionalContext
	}

	assert.Empty(t, fire("SessionStart", sampleSession, repository))
	assert.Empty(t, fire("Stop", sampleSession, filepath.Join(repository, "src")))
	assert.Empty(t, fire("UserPromptSubmit", sampleSession, repository), "only a first prompt is answered")
	require.NoError(t, os.WriteFile(transcript, []byte(sessionIn(t, repository)+
		`{"type":"user","message":{"content":"Raise it to twenty tomorrow."},"timestamp":"2025-03-01T10:01:00Z"}`+"\n"), 0o644))
	fire("SessionEnd", sampleSession, repository)
	assert.Equal(t, 3, countOf(t, s, "memories"))

	assert.Contains(t, fire("SessionStart", "next", repository), "Raise it to twenty tomorrow.")
	assert.Contains(t, fire("UserPromptSubmit", "next", repository), "holds only two connections")
	assert.Empty(t, fire("SessionStart", "next", t.TempDir()), "another project remembers none of it")
}

func TestHookNeverFailsItsHost(t *testing.T) {
	t.Parallel()
	stopped, running := testenv.NewStack(t), testenv.SharedStack(t)
	start := hookInput("SessionStart", "s", "", t.TempDir())
	for name, result := range map[string]testenv.Result{
		"not running":   stopped.WithInput(start).Run("hook"),
		"not JSON":      running.WithInput("{").Run("hook"),
		"unknown flag":  running.WithInput(start).Run("hook", "--from-the-future"),
		"unknown brain": running.WithInput(start).Run("hook", "--brain", "absent"),
		"unknown event": running.WithInput(hookInput("Novelty", "s", "", t.TempDir())).Run("hook"),
	} {
		assert.Zero(t, result.Code, name)
		assert.Empty(t, result.Stdout, name)
		assert.Contains(t, result.Stderr, "hexis hook did nothing", name)
	}

	// A brain that never answers is given up on.
	lock := testenv.Begin(t, running.Connect())
	testenv.Exec(t, lock, `LOCK TABLE hexis.documents`)
	assert.Contains(t, running.WithInput(hookInput("UserPromptSubmit", "s", "", t.TempDir())).MustRun("hook").Stderr, "deadline exceeded")
}

func TestCodeSummariesOverMCP(t *testing.T) {
	t.Parallel()
	repository := folderOf(t, map[string]string{".git/HEAD": "", "src/cart.go": "func AddItem() {}\n"})
	server := testenv.SharedStack(t).Command("mcp", "--scope", "auto", "--toolsets", "code")
	server.Dir = filepath.Join(repository, "src")
	client := startMCP(t, server)
	client.call("set_file_summary", `{"path": "src/cart.go", "summary": "The basket."}`)
	assert.Regexp(t, `"path":"src/cart.go".*"status":"current"`, client.call("get_task_context", `{"task": "AddItem"}`))
}

// transcriptOf is a session of Claude Code that a test writes, and whose hook it fires.
type transcriptOf struct {
	*testing.T

	stack *testenv.Stack
	path  string
}

func newTranscript(t *testing.T, s *testenv.Stack, session string) transcriptOf {
	return transcriptOf{t, s, filepath.Join(folderOf(t, map[string]string{session + ".jsonl": ""}), session+".jsonl")}
}

// stop adds entries, each with its second and its other fields, and fires the hook.
func (tr transcriptOf) stop(entries ...string) testenv.Result {
	file, err := os.OpenFile(tr.path, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(tr, err)
	for _, entry := range entries {
		second, fields, _ := strings.Cut(entry, " ")
		_, err := fmt.Fprintf(file, `{"parentUuid": null, "timestamp": "2026-11-03T10:00:%s.000Z", %s}`+"\n", second, fields)
		require.NoError(tr, err)
	}
	require.NoError(tr, file.Close())
	return tr.stack.WithInput(hookInput("Stop", "s", tr.path, ".")).MustRun("hook", "--scope", "default")
}

func (tr transcriptOf) turns() []string {
	return testenv.Column[string](tr, tr.stack.Connect(), `
		SELECT to_char(occurred_at, 'SS ') || speaker || ': ' || content FROM memories WHERE status = 'active' ORDER BY occurred_at`)
}

func saidBy(second, speaker, text string) string {
	return fmt.Sprintf(`%s "type": %q, "message": {"content": [{"type": "text", "text": %q}]}`, second, speaker, text)
}

func TestHooksKeepWhatWasSaidWhileClaudeWorked(t *testing.T) {
	t.Parallel()
	session := newTranscript(t, testenv.SharedStack(t), sampleSession)
	const queued, result = `"type": "attachment", "attachment": {"type": "queued_command", `, `"type": "user", "message": {"content": [{"type": "tool_result", "content": `
	session.stop(
		saidBy("00", "user", "Tidy up the database schema."),
		`10 `+result+`"db"}]}, "toolUseResult": {"stdout": "db", "answers": 3}`,
		`15 `+queued+`"commandMode": "prompt", "prompt": "Leave the invoices table alone."}`,
		`16 `+queued+`"commandMode": "prompt", "origin": {"kind": "human"}, "prompt": [{"type": "image"}, {"type": "text", "text": "And the ledger."}]}`,
		`20 `+queued+`"commandMode": "task-notification", "prompt": "<task-notification>done</task-notification>"}`,
		`21 `+queued+`"commandMode": "prompt", "origin": {"kind": "peer"}, "prompt": "From another agent."}`,
		`22 "type": "attachment", "attachment": {"type": "file", "prompt": 3}`,
		`30 `+result+`"Answered."}]}, "toolUseResult": {"questions": [{"question": "Which engine?"}], "answers": {"Which engine?": "Postgres"}}`,
		`31 `+result+`"User has answered your questions: \"Drop it?\"=\"No, never\". You can now continue."}]}`,
		`40 `+result+`"The user doesn't want to proceed with this tool use. It was rejected. To tell you how to proceed, the user said:\nKeep the old name."}]}`,
		`41 `+result+`"The user doesn't want to proceed with this tool use. STOP what you are doing."}]}`,
		saidBy("50", "assistant", "Understood, and done."))
	assert.Equal(t, []string{
		"00 user: Tidy up the database schema.", "15 user: Leave the invoices table alone.", "16 user: And the ledger.",
		`30 user: Asked "Which engine?", I answered: Postgres`, `31 user: Asked "Drop it?", I answered: No, never`,
		"40 user: Keep the old name.", "50 assistant: Understood, and done.",
	}, session.turns())
}

func TestHooksStoreOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	session := newTranscript(t, s, sampleSession)
	session.stop(saidBy("00", "user", "One."), saidBy("01", "assistant", "Two."))
	const written = `SELECT string_agg(xmin::text, ' ' ORDER BY key) FROM hexis.chunks WHERE position <= 2`
	before := testenv.Value[string](t, s.Connect(), written)

	assert.Contains(t, session.stop(saidBy("02", "user", "Use "+madeUpToken+".")).Stderr, "a secret was redacted (github-pat)")
	session.stop()
	session.stop(`03 "type": "progress"`, saidBy("04", "assistant", "Four."))
	want := []string{"00 user: One.", "01 assistant: Two.", "02 user: Use [redacted:github-pat].", "04 assistant: Four."}
	assert.Equal(t, want, session.turns())
	assert.Equal(t, before, testenv.Value[string](t, s.Connect(), written), "the earlier turns are not written again")
	assert.Equal(t, 1, runIngest(s, session.path).Unchanged)

	require.NoError(t, os.WriteFile(session.path, nil, 0o644))
	session.stop(saidBy("00", "user", "One."), saidBy("05", "assistant", strings.Repeat("Rewritten. ", 99)))
	assert.Len(t, session.turns(), 2, "a transcript that was rewritten is read whole")
}

func TestAForkIsStoredOnce(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	parent, fork := newTranscript(t, s, sampleSession), newTranscript(t, s, "9"+sampleSession[1:])
	history := []string{saidBy("00", "user", "One."), saidBy("01", "assistant", "Private.")}
	parent.stop(history...)
	testenv.Exec(t, s.Connect(), `SELECT forget(id, true) FROM memories WHERE content = 'Private.'`)
	assert.Empty(t, s.WithInput(`{"hook_event_name": "SessionStart", "source": "fork"}`).MustRun("hook", "--scope", "default").Stdout)

	fork.stop(append(history, saidBy("02", "user", "One."))...)
	parent.stop(saidBy("03", "user", "Three."))
	runIngest(s, "--keep-secrets", parent.path, fork.path)
	assert.Equal(t, []string{"00 user: One.", "02 user: One.", "03 user: Three."}, fork.turns())
}
