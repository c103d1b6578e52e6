package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/heartbeat"
	"hexis/memory"
)

func beatLogCommand(a *app) *cobra.Command {
	var limit int
	cmd := &cobra.Command{Use: "log", Short: "Tell what the latest beats noticed, chose, spent and achieved", Args: cobra.NoArgs}
	cmd.Flags().IntVarP(&limit, "limit", "n", 10, "how many beats")
	cmd.RunE = a.withMemory(func(ctx context.Context, _ *memory.Client, _ []string) error {
		if limit < 1 {
			return db.Invalid("Give 1 or more.", "--limit is %d", limit)
		}
		beats, err := a.heartbeat().Log(ctx, limit)
		if err != nil {
			return err
		}
		return a.emit(beats, func() {
			if len(beats) == 0 {
				a.note("There has been no beat yet. Run one with: %s", a.command("heartbeat run"))
			}
			for i, b := range beats {
				if i > 0 {
					a.printf("\n")
				}
				a.printf("%s\n", strings.Join(a.describeBeat(b), "\n"))
			}
		})
	})
	return cmd
}

// watchBeat prints a beat's story as it grows.
func (a *app) watchBeat(ctx context.Context, id int64) error {
	const poll, patience = 150 * time.Millisecond, 10 * time.Second
	unclaimed := time.After(patience)
	for shown := 0; ; {
		b, err := a.heartbeat().Beat(ctx, id)
		if err != nil {
			return err
		}
		for lines := a.describeBeat(b); shown < len(lines) && !a.json; shown++ {
			a.printf("%s\n", lines[shown])
		}
		if !b.EndedAt.IsZero() {
			if err := a.emit(b, func() {}); err != nil || b.State == "done" {
				return err
			}
			return exitError(exitFailure)
		}
		select {
		case <-time.After(poll):
		case <-unclaimed:
			if len(b.Steps) == 0 {
				a.note("Waiting for the model, or for a hexisd with the heartbeat role. `%s` shows which.", a.command("jobs list --kind heartbeat"))
			}
		case <-ctx.Done():
			a.note("The beat goes on. Read it with: %s", a.command("heartbeat log"))
			return ctx.Err()
		}
	}
}

// describeBeat returns the lines that tell what a beat has done so far.
func (a *app) describeBeat(b heartbeat.Beat) []string {
	lines := []string{a.bold(fmt.Sprintf("Beat %d", b.ID)) + fmt.Sprintf(", %s. Woke with %s energy.", showTime(b.StartedAt, a.zone), showEnergy(b.EnergyBefore))}
	if !b.ErasedAt.IsZero() {
		lines = append(lines, a.dim("  Its text is gone, because it held an erased memory."))
	}
	for _, noticed := range b.Noticed {
		lines = append(lines, "  Noticed that "+oneLine(noticed))
	}
	for _, step := range b.Steps {
		if step.Thought != "" {
			lines = append(lines, a.dim("    "+oneLine(shorten(step.Thought, 300))))
		}
		if step.Outcome != "pending" {
			lines = append(lines, a.describeStep(step))
		}
	}
	if b.Summary != "" {
		lines = append(lines, "  In its own words: “"+oneLine(b.Summary)+"”")
	}
	switch b.State {
	case "done":
		spent := "Spent nothing"
		if b.EnergySpent > 0 {
			spent = fmt.Sprintf("Spent %s, leaving %s", showEnergy(b.EnergySpent), showEnergy(b.EnergyBefore-b.EnergySpent))
		}
		if b.Mood != "" {
			spent += ". Felt " + b.Mood
		}
		lines = append(lines, a.dim("  "+spent+"."))
	case "failed", "interrupted":
		lines = append(lines, "  "+a.bold(capitalised(b.State)+":")+" "+oneLine(b.Cause))
	}
	return lines
}

func (a *app) describeStep(step heartbeat.BeatStep) string {
	mark, story := "✗", step.Story
	if step.Outcome == "done" {
		mark = "✓"
	}
	if step.Outcome == "dropped" {
		story = "did not get to " + step.Action
	} else if story == "" {
		story = strings.ReplaceAll(step.Action, "_", " ")
	}
	line := "  " + mark + " " + oneLine(capitalised(story))
	if step.Cost > 0 {
		line += a.dim(" (−" + showEnergy(step.Cost) + ")")
	}
	return line
}
