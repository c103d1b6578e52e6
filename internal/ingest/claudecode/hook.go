// Package claudecode gives Claude Code memory through its hooks: it recalls as a session starts, and stores the transcript
// as the session goes on.
package claudecode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"hexis/db"
	"hexis/internal/ingest"
	"hexis/internal/ingest/format"
	"hexis/internal/ingest/redact"
	"hexis/memory"
)

const (
	// Patience limits what the user waits for. Storing runs in the background, and may take up to storePatience.
	Patience      = 4 * time.Second
	storePatience = time.Minute
	// answerTokens keeps the text under the 10,000 characters that Claude Code shows of a hook's output.
	answerTokens = 2000
	// Recall takes this to mean the latest conversation.
	openingQuery = "Where did we leave off?"
)

// Event is what Claude Code writes to a hook's standard input.
type Event struct {
	Name       string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Transcript string `json:"transcript_path"`
	Directory  string `json:"cwd"`
	Source     string `json:"source"` // of SessionStart: startup, resume, fork, clear or compact
	Prompt     string `json:"prompt"` // of UserPromptSubmit
}

// ProjectDir is the folder where the session began, which stays the same when the agent changes directory.
func (e Event) ProjectDir() string { return cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), e.Directory, ".") }

// Answer is what a hook prints to add text to the model's context.
type Answer struct {
	Output struct {
		Event   string `json:"hookEventName"`
		Context string `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
	Warnings []db.Warning `json:"-"`
}

// A Hook handles events for one brain.
type Hook struct {
	Brain    db.Querier
	Services memory.Services
	Scopes   []string  // it reads them all, and writes to the first
	AnswerBy time.Time // when to give up on an event that the user is waiting for
	// KeepSecrets stores the transcript, and searches with the prompt, without redacting them.
	KeepSecrets bool
	// Note is told what was redacted or left out.
	Note func(message string)
}

// Handle acts on an event. The answer is nil if there is nothing to add to the context.
func (h Hook) Handle(ctx context.Context, event Event) (*Answer, error) {
	brief, cancel := context.WithDeadline(ctx, h.AnswerBy)
	defer cancel()
	switch event.Name {
	case "SessionStart":
		if event.Source == "resume" || event.Source == "fork" { // it has its whole conversation again
			return nil, nil
		}
		return h.hydrate(brief, event.Name, openingQuery)
	case "UserPromptSubmit":
		// Only the first prompt is answered, as it says what the session is about. After that turn the session is a document.
		if _, err := ingest.Find(brief, h.Brain, h.Scopes[0], format.ClaudeCode+"/"+event.Session); !errors.Is(db.Translate(err), db.ErrNotFound) {
			return nil, err
		}
		query := fmt.Sprintf("%.16000s", event.Prompt) // more than is used, so that a secret across the cut is found whole
		if !h.KeepSecrets {
			query = redact.Text(query)
		}
		return h.hydrate(brief, event.Name, fmt.Sprintf("%.4000s", query))
	case "Stop", "SessionEnd", "PreCompact":
		return nil, h.store(ctx, event.Transcript)
	}
	return nil, fmt.Errorf("the event %q is not one that Hexis handles", event.Name)
}

func (h Hook) hydrate(ctx context.Context, event, query string) (*Answer, error) {
	client := memory.New(h.Brain).With(h.Services).Confine(h.Scopes[:1], h.Scopes[1:]...)
	found, err := client.Hydrate(ctx, memory.HydrateQuery{
		Text: query, TokenBudget: answerTokens, Scopes: h.Scopes,
		Options: memory.HydrateOptions{Profile: new(event == "SessionStart")}, // it is still in the context at the first prompt
	})
	if err != nil || found.Text == "" {
		return nil, err
	}
	answer := &Answer{Warnings: found.Warnings}
	answer.Output.Event, answer.Output.Context = event, "From Hexis, your memory of earlier sessions:\n"+found.Text
	return answer, nil
}

func (h Hook) store(ctx context.Context, transcript string) error {
	if _, err := os.Stat(transcript); errors.Is(err, fs.ErrNotExist) { // nothing was said in it
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	ingester := ingest.New(h.Brain, ingest.Options{Scope: h.Scopes[0], Format: format.ClaudeCode, KeepSecrets: h.KeepSecrets})
	defer ingester.Close()
	result, err := ingester.Follow(ctx, transcript)
	for _, note := range result.Notes {
		h.Note(note)
	}
	if err == nil && result.Status == ingest.Failed {
		return fmt.Errorf("it did not store %s: %s", result.Path, result.Reason)
	}
	return err
}

// Settings is the part of Claude Code's settings that says what to run at each event.
type Settings struct {
	Hooks map[string][]group `json:"hooks"`
}

type group struct {
	Hooks []handler `json:"hooks"`
}

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitempty"` // in seconds
	Async   bool   `json:"async,omitempty"`
}

// SettingsFor returns the settings that run a shell command at each event that a Hook needs.
func SettingsFor(command string) Settings {
	waited := []group{{[]handler{{Type: "command", Command: command, Timeout: 10}}}}
	background := []group{{[]handler{{Type: "command", Command: command, Async: true}}}}
	// SessionEnd catches the last turn, which may reach the transcript only after Stop.
	return Settings{map[string][]group{"SessionStart": waited, "UserPromptSubmit": waited, "Stop": background, "SessionEnd": waited}}
}
