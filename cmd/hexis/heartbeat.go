package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hexis/heartbeat"
	"hexis/memory"
)

func heartbeatCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "heartbeat",
		Short: "Show what the agent does between conversations",
		Args:  cobra.NoArgs,
		RunE:  a.withMemory(a.showHeartbeat),
	}
	cmd.AddCommand(runBeatCommand(a), beatLogCommand(a), &cobra.Command{
		Use:   "status",
		Short: "Show its energy, mood and drives, and what comes next",
		Args:  cobra.NoArgs,
		RunE:  cmd.RunE,
	}, &cobra.Command{
		Use:   "pause REASON",
		Short: "Stop all beats until resumed",
		Args:  cobra.MinimumNArgs(1),
		RunE:  a.withMemory(a.pauseHeartbeat),
	}, &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE:  a.withMemory(a.resumeHeartbeat),
	})
	return cmd
}

func (a *app) heartbeat() *heartbeat.Client { return heartbeat.NewClient(a.pool) }

// describeHeartbeat gives the heartbeat's rows of `hexis status`.
func (a *app) describeHeartbeat(p heartbeat.State) [][]string {
	state := "next beat at " + showTime(p.NextAt, a.zone)
	switch {
	case p.State == "running":
		state = fmt.Sprintf("beat %d is under way", p.Running)
	case p.State == "paused" && p.PauseReason != "":
		state = fmt.Sprintf("paused: “%s” %s", shorten(p.PauseReason, 200), a.onThisBrain(p.Hint))
	case p.Obstacle != "":
		state = p.Obstacle + ". " + a.onThisBrain(p.Hint)
	case !p.HasNews:
		state += ", if anything is new by then"
	}
	rows := [][]string{{"Heartbeat", state}}
	if p.Failures > 0 {
		rows = append(rows, []string{"Failing", fmt.Sprintf("%s failed in a row: %s", count(p.Failures, "beat has", "beats have"), p.LastError)})
	}
	if p.WaitingMessages > 0 {
		rows = append(rows, []string{"Messages", fmt.Sprintf("%d waiting for you (see `%s`)", p.WaitingMessages, a.command("inbox"))})
	}
	if p.ChannelsPaused {
		rows = append(rows, []string{"Channels", fmt.Sprintf("paused. Let them go on with `%s`.", a.command("config set channels.paused false"))})
	}
	if p.DeliveryPaused {
		rows = append(rows, []string{"Delivery", fmt.Sprintf("paused. Let it go on with `%s`.", a.command("config set outbox.paused false"))})
	} else if p.DeliveryError != "" {
		rows = append(rows, []string{"Delivery", "failing: " + p.DeliveryError})
	}
	return rows
}

func (a *app) showHeartbeat(ctx context.Context, _ *memory.Client, _ []string) (err error) {
	var found struct {
		heartbeat.State
		Reminders []heartbeat.Reminder `json:"reminders"`
	}
	if found.State, err = a.heartbeat().State(ctx); err != nil {
		return err
	}
	if found.Reminders, err = a.heartbeat().Reminders(ctx, memory.DefaultScope); err != nil {
		return err
	}
	return a.emit(found, func() {
		rows := append(a.describeHeartbeat(found.State),
			[]string{"Energy", fmt.Sprintf("%s of %s", showEnergy(found.Energy), showEnergy(found.MaxEnergy))},
			[]string{"Mood", found.Mood}, []string{"Drives", describeDrives(found.Drives)})
		if found.Beats > 0 {
			rows = append(rows, []string{"Beats", fmt.Sprintf("%d, the last at %s (see `%s`)", found.Beats, showTime(found.LastAt, a.zone), a.command("heartbeat log"))})
		}
		if found.UnreadMessages > 0 {
			rows = append(rows, []string{"Unread", count(found.UnreadMessages, "message of yours waits", "messages of yours wait") + " for an answer"})
		}
		for _, r := range found.Reminders {
			rows = append(rows, []string{reminderKind(r), a.reminderTime(r) + ": " + shorten(r.Content, 80)})
		}
		a.table(nil, rows)
	})
}

// describeDrives puts the strongest first.
func describeDrives(levels map[string]float64) string {
	names := slices.SortedFunc(maps.Keys(levels), func(a, b string) int { return cmp.Or(cmp.Compare(levels[b], levels[a]), cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%s %.0f%%", name, 100*levels[name])
	}
	return strings.Join(names, ", ")
}

func showEnergy(energy float64) string { return strings.TrimSuffix(fmt.Sprintf("%.1f", energy), ".0") }

func (a *app) pauseHeartbeat(ctx context.Context, _ *memory.Client, args []string) error {
	reason, err := a.textArgument(ctx, args)
	if err != nil {
		return err
	}
	if err := a.heartbeat().PauseAtScreen(ctx, reason, "cli"); err != nil {
		return err
	}
	p, err := a.heartbeat().State(ctx)
	if err != nil {
		return err
	}
	return a.emit(p, func() {
		a.printf("Paused. Chat and reminders go on.\n")
		a.note("Resume with: %s", a.command("heartbeat resume"))
	})
}

func (a *app) resumeHeartbeat(ctx context.Context, _ *memory.Client, _ []string) error {
	wasPaused, err := a.heartbeat().Resume(ctx)
	if err != nil {
		return err
	}
	p, err := a.heartbeat().State(ctx)
	if err != nil {
		return err
	}
	return a.emit(p, func() {
		if !wasPaused {
			a.note("It was not paused.")
		}
		a.table(nil, a.describeHeartbeat(p))
	})
}

func runBeatCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run a beat now, and watch it",
		Long:  "Run a beat now, even during a chat, or join the one that is under way, and watch it.\nCtrl+C leaves it running. It exits with 1 unless the beat is done.",
		Args:  cobra.NoArgs,
		RunE: a.withMemory(func(ctx context.Context, _ *memory.Client, _ []string) error {
			id, err := a.heartbeat().Run(ctx)
			if err != nil {
				return err
			}
			return a.watchBeat(ctx, id)
		}),
	}
}
