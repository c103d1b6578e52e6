package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"hexis/heartbeat"
	"hexis/memory"
)

// reminderList is one run of `hexis reminders`.
type reminderList struct {
	*app
	scope string
}

func remindersCommand(a *app) *cobra.Command {
	l := &reminderList{app: a}
	cmd := &cobra.Command{
		Use:   "reminders",
		Short: "List the reminders and tasks to come, or change them",
		Example: `  hexis reminders add "Call Ana" --at "friday 18:00" --every week
  hexis reminders add "Review my open goals" --at 8am --on mon,thu --task
  hexis reminders cancel 3f2a9c1e`,
		Args: nothingOrList,
		RunE: a.withMemory(l.list),
	}
	cmd.PersistentFlags().StringVarP(&l.scope, "scope", "s", memory.DefaultScope, "whose reminders")
	cmd.AddCommand(l.addCommand(), &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a reminder or a task",
		Args:  cobra.ExactArgs(1),
		RunE: a.withMemory(func(ctx context.Context, _ *memory.Client, args []string) error {
			cancelled, err := a.heartbeat().CancelReminder(ctx, l.scope, args[0])
			if err != nil {
				return err
			}
			return a.emit(cancelled, func() { a.printf("Cancelled: %s\n", oneLine(shorten(cancelled.Content, previewLength))) })
		}),
	})
	return cmd
}

func (l *reminderList) list(ctx context.Context, _ *memory.Client, _ []string) error {
	reminders, err := l.heartbeat().Reminders(ctx, l.scope)
	if err != nil {
		return err
	}
	ifEmpty := "There are no reminders. Set one with: " + l.command("reminders add"+scopeFlag(l.scope)+` "Call Ana" --at 18:00`)
	return emitList(l.app, reminders, ifEmpty, []string{"ID", "KIND", "WHEN", "TEXT"}, func(r heartbeat.Reminder) []string {
		return []string{r.ID[:8], reminderKind(r), l.reminderTime(r), shorten(r.Content, 80)}
	})
}

func (l *reminderList) addCommand() *cobra.Command {
	var reminder heartbeat.NewReminder
	cmd := &cobra.Command{Use: "add TEXT", Short: "Set a reminder, or a task for the heartbeat", Args: cobra.MinimumNArgs(1)}
	cmd.Flags().StringVar(&reminder.At, "at", "", "the first `TIME`: 2027-05-01T18:00, 18:00, \"tomorrow 9am\" or \"in 20 minutes\". A day alone means 09:00")
	cmd.Flags().StringVar(&reminder.Every, "every", "", "repeat it with this `PERIOD`, such as day or \"2 weeks\"")
	cmd.Flags().StringSliceVar(&reminder.Weekdays, "on", nil, "repeat it on these `WEEKDAYS`, such as mon,thu")
	cmd.Flags().BoolVar(&reminder.IsTask, "task", false, "have the heartbeat do it, instead of reminding you")
	cmd.RunE = l.withMemory(func(ctx context.Context, _ *memory.Client, args []string) error {
		reminder.Content = strings.Join(args, " ")
		set, err := l.heartbeat().SetReminder(ctx, l.scope, reminder)
		if err != nil {
			return err
		}
		return l.emit(set, func() {
			l.printf("%s set for %s.\n", reminderKind(set), l.reminderTime(set))
			l.note("Cancel it with: %s", l.command("reminders cancel"+scopeFlag(l.scope)+" "+set.ID[:8]))
		})
	})
	return cmd
}

func reminderKind(r heartbeat.Reminder) string {
	if r.IsTask {
		return "Task"
	}
	return "Reminder"
}

func (a *app) reminderTime(r heartbeat.Reminder) string {
	when := "now"
	if !r.NextAt.IsZero() {
		when = r.NextAt.In(a.zone).Format("Mon ") + showTime(r.NextAt, a.zone)
	}
	if r.Repeats != "" {
		when += ", " + r.Repeats
	}
	return when
}
