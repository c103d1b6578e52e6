package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/heartbeat"
	"hexis/internal/agent/setup"
	"hexis/memory"
)

// withheldMark ends what stands in a stored text for data that a boundary keeps out.
const withheldMark = " withheld]"

var messageTitles = map[string]string{"reminder": "Reminder", "pause": "The heartbeat was paused", "last_will": "A last will", "public": "Posted in public"}

func inboxCommand(a *app) *cobra.Command {
	var scope string
	var history int
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "Read the messages that the agent has sent you",
		Long:  "Read the messages that wait for you, which then count as delivered.",
		Args:  cobra.NoArgs,
		RunE: a.withMemory(func(ctx context.Context, _ *memory.Client, _ []string) error {
			if history < 0 {
				return db.Invalid("Give 1 or more.", "--last is %d", history)
			}
			agent, err := setup.ReadStatus(ctx, a.pool)
			if err != nil {
				return err
			}
			if history > 0 {
				messages, err := a.heartbeat().Inbox(ctx, scope, history)
				if err != nil {
					return err
				}
				return a.showMessages(agent.Name, messages)
			}
			shown, err := a.deliverMessages(ctx, agent.Name, scope, "inbox")
			if shown == 0 && err == nil && !a.json {
				a.note("Nothing is waiting. Read earlier messages with: %s", a.command("inbox --last 10"))
			}
			return err
		}),
	}
	cmd.PersistentFlags().StringVarP(&scope, "scope", "s", memory.DefaultScope, "whose messages")
	cmd.Flags().IntVarP(&history, "last", "n", 0, "show the latest `N` messages, read or not, and change nothing")
	cmd.AddCommand(&cobra.Command{
		Use:   "send [MESSAGE]",
		Short: "Leave the agent a message, which brings its next beat forward",
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, args []string) error {
			return a.sendMessage(ctx, client, scope, args)
		}),
	})
	return cmd
}

// deliverMessages shows the waiting messages. They count as delivered only if they could be printed.
func (a *app) deliverMessages(ctx context.Context, agent, scope, via string) (shown int, err error) {
	err = a.heartbeat().Deliver(ctx, scope, via, func(messages []heartbeat.Message) error {
		shown = len(messages)
		err := a.showMessages(agent, messages)
		return cmp.Or(err, a.writeErr)
	})
	return shown, err
}

func (a *app) showMessages(agent string, messages []heartbeat.Message) error {
	return a.emit(messages, func() { a.printf("%s", a.describeMessages(agent, messages)) })
}

func (a *app) describeMessages(agent string, messages []heartbeat.Message) string {
	var text strings.Builder
	for _, m := range messages {
		title := cmp.Or(messageTitles[m.Origin], oneLine(agent))
		fmt.Fprintf(&text, "%s %s\n  %s\n\n", a.bold(title), a.dim(showTime(m.CreatedAt, a.zone)), strings.ReplaceAll(printable(m.Message), "\n", "\n  "))
	}
	return text.String()
}

func (a *app) sendMessage(ctx context.Context, client *memory.Client, scope string, args []string) error {
	content, err := a.textArgument(ctx, args)
	if err != nil {
		return err
	}
	id, err := a.heartbeat().Send(ctx, scope, content)
	if err != nil {
		return err
	}
	stored, err := client.Get(ctx, id)
	if err != nil {
		return err
	}
	if strings.Count(stored.Content, withheldMark) > strings.Count(content, withheldMark) {
		a.note("Warning: part of your message was removed, because a boundary forbids storing it.")
	}
	state, err := a.heartbeat().State(ctx)
	if err != nil {
		return err
	}
	return a.emit(memoryID{id}, func() {
		a.printf("Sent.\n")
		switch {
		case scope != memory.DefaultScope:
			a.note("It is stored, but the heartbeat reads only the scope %s.", memory.DefaultScope)
		case state.Obstacle != "":
			a.note("The agent cannot read it yet: %s. %s", state.Obstacle, a.onThisBrain(state.Hint))
		default:
			a.note("Any answer will be in: %s", a.command("inbox"))
		}
	})
}
