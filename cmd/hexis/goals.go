package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/memory"
)

const priorities = "active, queued, backburner, completed or abandoned"

// goalList is one run of `hexis goals`.
type goalList struct {
	*app
	scope string
}

func goalsCommand(a *app) *cobra.Command {
	g := &goalList{app: a}
	var all bool
	cmd := &cobra.Command{
		Use:   "goals",
		Short: "List the goals that the agent pursues, or change them",
		Example: `  hexis goals add "Plan the Lisbon trip" --due 2027-05-01
  hexis goals note 3f2a9c1e "Flights are booked"
  hexis goals set 3f2a9c1e completed`,
		Args: nothingOrList,
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, _ []string) error {
			goals, err := client.Goals(ctx, g.scope, all)
			if err != nil {
				return err
			}
			return g.show(goals)
		}),
	}
	cmd.PersistentFlags().StringVarP(&g.scope, "scope", "s", memory.DefaultScope, "whose goals; the heartbeat pursues those of the default scope")
	cmd.Flags().BoolVar(&all, "all", false, "include those that are completed or abandoned")
	cmd.AddCommand(g.addCommand(), &cobra.Command{
		Use:   "set ID PRIORITY [REASON]",
		Short: "Make a goal " + priorities,
		Args:  cobra.MinimumNArgs(2),
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, args []string) error {
			return g.update(ctx, client, args[0], memory.GoalUpdate{Priority: args[1], Note: strings.Join(args[2:], " "), Scope: &g.scope})
		}),
	}, &cobra.Command{
		Use:   "note ID TEXT",
		Short: "Note progress on a goal",
		Args:  cobra.MinimumNArgs(2),
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, args []string) error {
			return g.update(ctx, client, args[0], memory.GoalUpdate{Note: strings.Join(args[1:], " "), Scope: &g.scope})
		}),
	})
	return cmd
}

func (g *goalList) addCommand() *cobra.Command {
	goal := memory.NewGoal{Source: "user_request"}
	cmd := &cobra.Command{Use: "add TITLE", Short: "Give the agent a goal", Args: cobra.MinimumNArgs(1)}
	cmd.Flags().StringVar(&goal.Priority, "priority", "active", priorities)
	cmd.Flags().StringVar(&goal.Parent, "parent", "", "the `ID` of the goal that it is a step towards")
	cmd.Flags().StringVar(&goal.Due, "due", "", `a time such as 2027-05-01T18:00, or a day such as 2027-05-01 or "next friday", which means its end`)
	cmd.Flags().StringVar(&goal.Description, "description", "", "more about it")
	cmd.RunE = g.withMemory(func(ctx context.Context, client *memory.Client, args []string) error {
		goal.Title, goal.Scope = strings.Join(args, " "), g.scope
		id, err := client.CreateGoal(ctx, goal)
		if err != nil {
			return err
		}
		return g.showOne(ctx, client, id)
	})
	return cmd
}

func (g *goalList) update(ctx context.Context, client *memory.Client, reference string, update memory.GoalUpdate) error {
	id, err := client.ResolveID(ctx, reference)
	if failure, ok := errors.AsType[*db.Error](err); ok && (failure.Code == db.CodeInvalid || failure.Code == db.CodeNotFound) {
		failure.Hint = "`" + g.command("goals --all") + "` shows each goal's id." // the brain's own hint is written for a model
	}
	if err == nil {
		err = client.UpdateGoal(ctx, id, update)
	}
	if err != nil {
		return err
	}
	return g.showOne(ctx, client, id)
}

func (g *goalList) showOne(ctx context.Context, client *memory.Client, id uuid.UUID) error {
	goals, err := client.Goals(ctx, g.scope, true)
	if err != nil {
		return err
	}
	return g.show(slices.DeleteFunc(goals, func(goal memory.GoalRecord) bool { return goal.ID != id }))
}

func (g *goalList) show(goals []memory.GoalRecord) error {
	return g.emit(goals, func() {
		if len(goals) == 0 {
			g.note("There are no open goals. Give the agent one with: %s", g.command("goals add"+scopeFlag(g.scope)+` "Plan the Lisbon trip"`))
			return
		}
		var table [][]string
		for _, top := range goals {
			if !slices.ContainsFunc(goals, func(parent memory.GoalRecord) bool { return parent.ID == top.ParentID }) {
				table = append(table, goalRows(top, goals, "", g.zone)...)
			}
		}
		g.table([]string{"ID", "GOAL", "PRIORITY", "DUE", "LATEST"}, table)
	})
}

// goalRows is a goal's row, with those of its subgoals beneath it.
func goalRows(g memory.GoalRecord, all []memory.GoalRecord, indent string, zone *time.Location) [][]string {
	due, latest := "", ""
	if !g.DueAt.IsZero() {
		due = showTime(g.DueAt, zone)
	}
	if g.IsOverdue {
		due += " (overdue)"
	}
	for _, event := range g.Progress {
		if event.Note != "" {
			latest = event.Note
		}
	}
	rows := [][]string{{g.ID.String()[:8], indent + shorten(g.Title, 60), g.Priority, due, shorten(latest, 60)}}
	for _, child := range all {
		if child.ParentID == g.ID {
			rows = append(rows, goalRows(child, all, indent+"  ", zone)...)
		}
	}
	return rows
}
