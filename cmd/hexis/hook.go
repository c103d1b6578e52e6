package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/internal/api/mcp"
	"hexis/internal/ingest/claudecode"
)

func hookCommand(a *app) *cobra.Command {
	var scope string
	var readScopes []string
	hook := claudecode.Hook{Note: func(message string) { a.note("Note: %s.", oneLine(message)) }}
	// To Claude Code, status 2 means "block the user's prompt", and any other but 0 is an error to show.
	excuse := func(_ *cobra.Command, err error) error { //nolint:unparam // the shape of cobra's flag error function
		if err != nil {
			a.note("hexis hook did nothing: %v", db.Translate(err))
		}
		return nil
	}
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Give Claude Code memory without being asked",
		Long: `Claude Code runs this with an event on standard input; "hexis mcp config claude-code" prints the settings.
As a session starts, and at its first prompt, it answers with what is remembered. As a turn or the session ends, it
stores what the transcript has gained. It always exits with 0, and says on standard error what went wrong.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if isTerminal(os.Stdin) {
				return cmd.Help()
			}
			err := a.runHook(cmd.Context(), hook, scope, readScopes)
			if errors.Is(err, context.DeadlineExceeded) {
				a.pool = nil // closing it would wait for the server that did not answer
			}
			return excuse(cmd, err)
		},
	}
	cmd.SetFlagErrorFunc(excuse)
	cmd.Flags().StringVarP(&scope, "scope", "s", mcp.AutoScope, `the scope to read and write; "auto" is the git repository's`)
	cmd.Flags().StringArrayVar(&readScopes, "read-scope", nil, "another scope to read (repeat it for more)")
	keepSecretsFlag(cmd, &hook.KeepSecrets)
	return cmd
}

func (a *app) runHook(ctx context.Context, hook claudecode.Hook, scope string, readScopes []string) (err error) {
	defer func() {
		if value := recover(); value != nil { // a panic exits with 2
			err = fmt.Errorf("it crashed: %v", value)
		}
	}()
	hook.AnswerBy = time.Now().Add(claudecode.Patience)
	brief, cancel := context.WithDeadline(ctx, hook.AnswerBy)
	defer cancel()
	event, err := interruptible(brief, func() (event claudecode.Event, err error) {
		err = json.NewDecoder(io.LimitReader(a.stdin, maxInput)).Decode(&event)
		return event, err
	})
	if err != nil {
		return fmt.Errorf("standard input is not one of Claude Code's events: %w", err)
	}
	if hook.Scopes, err = resolveScopes(event.ProjectDir(), scope, readScopes); err != nil {
		return err
	}
	if hook.Brain, err = a.connect(brief); err != nil {
		return err
	}
	hook.Services = a.services
	answer, err := hook.Handle(ctx, event)
	if answer == nil {
		return err
	}
	a.warn(answer.Warnings)
	return encodeJSON(os.Stdout, answer)
}
