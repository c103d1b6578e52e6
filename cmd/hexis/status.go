package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/heartbeat"
	"hexis/internal/backup"
	"hexis/internal/home"
	"hexis/internal/stack"
	"hexis/memory"
	"hexis/worker"
)

type status struct {
	Endpoints   home.Endpoints         `json:"endpoints"`
	Brain       string                 `json:"brain"`
	Memories    int                    `json:"memories"`
	Scopes      int                    `json:"scopes"`
	Embedding   memory.EmbeddingStatus `json:"embedding"`
	Embedder    stack.Embedder         `json:"embedder"`
	Languages   memory.Languages       `json:"languages"`
	DaemonError string                 `json:"daemon_error,omitempty"`
	Problems    []string               `json:"problems,omitempty"` // a full disk, and stalled brains
	Backlog     []waitingJobs          `json:"backlog"`
	Heartbeat   heartbeat.State        `json:"heartbeat"`
	DailyBackup backup.DailyState      `json:"daily_backup"`
}

type waitingJobs struct {
	Kind          string `json:"kind"`
	Waiting       int    `json:"waiting"`
	Parked        int    `json:"parked"`
	OldestSeconds int    `json:"oldest_seconds"`
	Cause         string `json:"cause,omitempty"`
}

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show what is running, what the brain holds and what is waiting",
		Long:  "Show what is running, what the brain holds and what is waiting. It exits with 3 if Hexis is not running.",
		Args:  cobra.NoArgs,
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, _ []string) error {
			found, err := a.readStatus(ctx, client)
			if err != nil {
				return err
			}
			return a.emit(found, func() { a.printStatus(found) })
		}),
	}
}

func (a *app) readStatus(ctx context.Context, client *memory.Client) (found status, err error) {
	found.Endpoints, found.Brain = a.found.Redacted(), a.pool.Config().ConnConfig.Database
	health, err := a.daemonHealth(ctx)
	if err != nil {
		found.DaemonError = err.Error()
	}
	found.Embedder = health.Embedder
	// The server is asked too, as hexisd may be down. A role that may not ask has hexisd's word.
	if err := db.CheckDisk(ctx, a.pool); errors.Is(err, db.ErrDiskFull) || health.Database.DiskFull != "" {
		found.Problems = append(found.Problems, "Postgres's disk is full, so writes fail")
	}
	for _, brain := range slices.Sorted(maps.Keys(health.Database.Stalled)) {
		found.Problems = append(found.Problems, fmt.Sprintf("hexisd's requests to the brain %s are stalled", brain))
	}
	scopes, err := client.Scopes(ctx)
	if err != nil {
		return found, err
	}
	for _, scope := range scopes {
		found.Scopes++
		found.Memories += scope.Memories
	}
	if found.Embedding, err = client.EmbeddingStatus(ctx); err != nil {
		return found, err
	}
	if found.Languages, err = client.CheckLanguages(ctx); err != nil {
		return found, err
	}
	if found.Heartbeat, err = a.heartbeat().State(ctx); err != nil {
		return found, err
	}
	if found.DailyBackup, err = backup.ReadDailyState(ctx, a.pool); err != nil {
		return found, err
	}
	kinds, err := worker.NewClient(a.pool).Backlog(ctx)
	found.Backlog = make([]waitingJobs, len(kinds))
	for i, k := range kinds {
		found.Backlog[i] = waitingJobs{k.Kind, k.Queued + k.Running, k.Parked, int(k.OldestAge().Round(time.Second).Seconds()), k.Cause}
	}
	return found, err
}

func (a *app) printStatus(found status) {
	daemon := found.Endpoints.HTTPURL
	if found.DaemonError != "" {
		daemon = "not answering, so recall is by keyword and background work waits. See `hexis doctor`."
	}
	rows := [][]string{
		{"Brain", fmt.Sprintf("%s: %s in %s", found.Brain, count(found.Memories, "memory", "memories"), count(found.Scopes, "scope", "scopes"))},
		{"Postgres", fmt.Sprintf("%s (%s)", found.Endpoints.DatabaseURL, found.Endpoints.Kind)},
		{"hexisd", daemon},
	}
	for _, problem := range found.Problems {
		rows = append(rows, []string{"Problem", problem + ". See `" + a.command("doctor") + "`."})
	}
	rows = append(rows, describeEmbedding(found.Embedding, found.Embedder)...)
	if problem := found.Languages.Problem(); problem != "" {
		rows = append(rows, []string{"Languages", problem + ". Run `" + a.command("embedding use "+memory.MultilingualModel) + "`."})
	}
	if found.Endpoints.ReplicaURL != "" {
		rows = append(rows, []string{"Replica", found.Endpoints.ReplicaURL})
	}
	rows = append(rows, a.describeHeartbeat(found.Heartbeat)...)
	rows = append(rows, []string{"Backups", a.describeDailyBackup(found.DailyBackup)})
	for _, jobs := range found.Backlog {
		rows = append(rows, []string{"Backlog", a.describeBacklog(jobs)})
	}
	a.table(nil, rows)
}

func (a *app) describeBacklog(jobs waitingJobs) string {
	text := fmt.Sprintf("%s: %d waiting", jobs.Kind, jobs.Waiting)
	if jobs.OldestSeconds > 0 {
		text += fmt.Sprintf(", the oldest for %s", time.Duration(jobs.OldestSeconds)*time.Second)
	}
	if jobs.Parked > 0 {
		text += fmt.Sprintf(", %d parked (see `%s`)", jobs.Parked, a.command("jobs"))
	}
	if jobs.Cause != "" {
		text += ": " + jobs.Cause
	}
	return text
}
