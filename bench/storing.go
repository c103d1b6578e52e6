package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"hexis/db"
	"hexis/memory"
)

const storedTurns, storingRounds = 3000, 3

// A release is a build of Hexis, with a stack of its own in a temporary home.
type release struct {
	name, program string
	home          string
	env           []string
}

// measureStoring times new brains from their first write until every turn has its vectors, in this build and in an earlier one.
func measureStoring(ctx context.Context, b *bench) (err error) {
	earlier := os.Getenv("EARLIER_HEXIS")
	if earlier == "" {
		return errors.New("this needs an earlier release's programs: run `make bench-storing DATA=path`")
	}
	var items []memory.Item
	for _, c := range b.data {
		items = append(items, c.items()...)
	}
	items = items[:min(len(items), storedTurns)]

	releases := []*release{{name: "the earlier release", program: earlier}, {name: "this build", program: "bin/hexis"}}
	for _, r := range releases {
		defer func() { err = errors.Join(err, r.stop(context.WithoutCancel(ctx))) }()
		if err := r.start(ctx); err != nil {
			return err
		}
	}
	results := make([]timings, len(releases))
	for round := range storingRounds {
		for i, r := range releases {
			took, err := r.store(ctx, fmt.Sprint("round_", round), items)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			progress("%s took %.1f s", r.name, took.Seconds())
			results[i] = append(results[i], took)
		}
	}
	var rows [][]string
	for i, r := range releases {
		median := results[i].percentile(50)
		rows = append(rows, []string{r.name, fmt.Sprintf("%.1f", median/1000), fmt.Sprintf("%.2f", median/results[0].percentile(50))})
	}
	printTable(fmt.Sprintf("Storing %d turns until all have vectors", len(items)), []string{"Build", "Median s", "Ratio"}, rows)
	return nil
}

func (r *release) run(ctx context.Context, args ...string) (string, error) {
	var complaints strings.Builder
	command := exec.CommandContext(ctx, r.program, args...)
	command.Env, command.Stderr = r.env, &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", r.program, strings.Join(args, " "), err, complaints.String())
	}
	return strings.TrimSpace(string(output)), nil
}

func (r *release) start(ctx context.Context) (err error) {
	if r.home, err = os.MkdirTemp("", "hexis-bench"); err != nil {
		return err
	}
	// Any other variable of Hexis's could lead to the user's own stack.
	r.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HEXIS_") && !strings.HasPrefix(v, "HEXIS_CACHE=") })
	r.env = append(r.env, "HEXIS_HOME="+r.home)
	for _, name := range []string{"HEXIS_PG_PORT", "HEXIS_HTTP_PORT"} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		r.env = append(r.env, fmt.Sprint(name, "=", listener.Addr().(*net.TCPAddr).Port))
		if err := listener.Close(); err != nil {
			return err
		}
	}
	if _, err := r.run(ctx, "up"); err != nil {
		return err
	}
	_, err = r.run(ctx, "embedding", "--wait")
	return err
}

func (r *release) stop(ctx context.Context) error {
	if r.home == "" {
		return nil
	}
	if _, err := r.run(ctx, "down"); err != nil {
		return err
	}
	return os.RemoveAll(r.home)
}

// store writes a hundred turns at a time. It drops the brain afterwards, so that its maintenance does not slow the next round.
func (r *release) store(ctx context.Context, name string, items []memory.Item) (time.Duration, error) {
	if _, err := r.run(ctx, "brain", "create", name); err != nil {
		return 0, err
	}
	url, err := r.run(ctx, "--brain", name, "dsn")
	if err != nil {
		return 0, err
	}
	pool, err := db.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	made := &brain{Client: memory.New(pool), pool: pool, name: name}
	// The first memory waits for hexisd to notice the brain.
	if _, err := made.Remember(ctx, memory.Item{Content: "The brain is ready"}); err != nil {
		return 0, err
	}
	if err := made.awaitVectors(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	for batch := range slices.Chunk(items, 100) {
		if _, err := made.RememberAll(ctx, batch); err != nil {
			return 0, err
		}
	}
	if err := made.awaitVectors(ctx); err != nil {
		return 0, err
	}
	took := time.Since(began)
	pool.Close()
	_, err = r.run(ctx, "brain", "drop", name, "--yes")
	return took, err
}
