package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"hexis/memory"
)

// releases starts an earlier release and this build, each on a stack of its own.
func (b *bench) releases(ctx context.Context) ([]*release, error) {
	if b.started != nil {
		return b.started, nil
	}
	earlier := os.Getenv("EARLIER_HEXIS")
	if earlier == "" {
		return nil, errors.New("this needs an earlier release's programs: run `make bench-earlier DATA=path`")
	}
	b.started = []*release{{name: "the earlier release", program: earlier}, {name: "this build", program: "bin/hexis"}}
	for _, r := range b.started {
		if err := r.start(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return b.started, nil
}

func (b *bench) stopReleases(ctx context.Context) (err error) {
	for _, r := range b.started {
		err = errors.Join(err, r.stop(ctx))
	}
	return err
}

func (b *bench) turns() (items []memory.Item) {
	for _, c := range b.data {
		items = append(items, c.items()...)
	}
	return items
}

// measureStoring times new brains from their first write until every turn has its vectors.
func measureStoring(ctx context.Context, b *bench) error {
	const storedTurns, rounds = 3000, 3
	releases, err := b.releases(ctx)
	if err != nil {
		return err
	}
	items := b.turns()
	items = items[:min(len(items), storedTurns)]
	results := make([]timings, len(releases))
	for round := range rounds {
		for i, r := range releases {
			// Dropping the brain keeps its maintenance from slowing the next round.
			made, took, err := r.store(ctx, fmt.Sprint("round_", round), items)
			if err == nil {
				err = r.drop(ctx, made)
			}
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

// measureAsking times the recall tool over HTTP, with queries that neither release has seen.
func measureAsking(ctx context.Context, b *bench) error {
	const warmUp = 20
	releases, err := b.releases(ctx)
	if err != nil {
		return err
	}
	plainly, deeply := b.distinctRequests()
	var trials []trial
	for _, r := range releases {
		made, _, err := r.store(ctx, "asking", b.turns())
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		defer made.pool.Close()
		if err := made.awaitMaintenance(ctx); err != nil {
			return err
		}
		trials = append(trials, trial{r.name, made.httpRecall(r.url, plainly)})
		if r == releases[len(releases)-1] {
			if err := made.awaitCrossEncoder(ctx); err != nil {
				return err
			}
			trials = append(trials, trial{r.name + ", deep", made.httpRecall(r.url, deeply)})
		}
	}
	results, err := race(ctx, warmUp, len(deeply)-warmUp, trials...)
	if err == nil {
		printLatencies("A new query over HTTP", trials, results)
	}
	return err
}

// distinctRequests deals the questions into two lists, so that no vector is cached when it is asked for.
func (b *bench) distinctRequests() (plainly, deeply []recallRequest) {
	seen := map[string]bool{}
	for _, c := range b.data {
		for _, q := range c.questions {
			switch request := (recallRequest{Query: q.text, Scope: c.scope}); {
			case seen[q.text]:
			case len(plainly) == len(deeply):
				plainly = append(plainly, request)
			default:
				request.Deep = true
				deeply = append(deeply, request)
			}
			seen[q.text] = true
		}
	}
	return plainly, deeply
}

// store makes a brain, writes a hundred turns at a time, and times that until all have their vectors.
func (r *release) store(ctx context.Context, name string, items []memory.Item) (*brain, time.Duration, error) {
	made, err := r.newBrain(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	for batch := range slices.Chunk(items, 100) {
		if _, err := made.RememberAll(ctx, batch); err != nil {
			return nil, 0, err
		}
	}
	err = made.awaitVectors(ctx)
	return made, time.Since(began), err
}
