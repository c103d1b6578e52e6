package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/memory"
)

const (
	pileSize     = 10000
	pileQueries  = 200
	shortestLine = 8 // words
)

// pile is the whole data set in one scope, so that the tree has something to tell apart.
type pile struct {
	*brain

	items []memory.Item
	ids   []uuid.UUID
}

func measureOrganisation(ctx context.Context, b *bench) error {
	made, err := b.newBrain(ctx, "pile")
	if err != nil {
		return err
	}
	p := &pile{brain: made, items: pileItems(b.data)}
	if len(p.items) == 0 {
		return fmt.Errorf("the data set has no line of %d words or more", shortestLine)
	}
	if p.ids, err = p.RememberAll(ctx, p.items); err != nil {
		return err
	}
	if err := p.awaitVectors(ctx); err != nil {
		return err
	}
	if err := p.timeOrganising(ctx); err != nil {
		return err
	}
	var questions []question
	for _, c := range b.data {
		questions = append(questions, c.questions...)
	}
	if err := p.measureMindmap(ctx, thin(questions, pileQueries)); err != nil {
		return err
	}
	return p.measureReconstruction(ctx)
}

// pileItems makes a memory of each distinct line of each turn.
func pileItems(data []conversation) (items []memory.Item) {
	seen := map[string]bool{}
	for _, c := range data {
		for _, t := range c.turns {
			for line := range strings.Lines(t.text) {
				if line = strings.TrimSpace(line); !seen[line] && len(strings.Fields(line)) >= shortestLine {
					seen[line] = true
					items = append(items, memory.Item{
						Content: line, Type: memory.Episodic, Speaker: t.speaker, Thread: c.scope, OccurredAt: t.at,
						ExternalID: fmt.Sprint(len(items)),
					})
				}
			}
		}
	}
	return thin(items, pileSize)
}

// thin keeps at most limit items, evenly spaced.
func thin[T any](items []T, limit int) []T {
	kept := make([]T, min(limit, len(items)))
	for i := range kept {
		kept[i] = items[i*len(items)/len(kept)]
	}
	return kept
}

// timeOrganising drops what hexisd made while it embedded, and times the whole of that work on one connection.
func (p *pile) timeOrganising(ctx context.Context) error {
	pooled, err := p.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer conn.Close(context.WithoutCancel(ctx))
	// While this session shares the scope's lock, no other can organise the scope.
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared(hexis.scope_lock('default'));
		SELECT hexis.reset_organisation('default');
		DELETE FROM hexis.anchors`); err != nil {
		return err
	}

	client := memory.New(conn)
	var busy, longest time.Duration
	for pass := (memory.Pass{More: true}); pass.More; {
		began := time.Now()
		if pass, err = client.Maintain(ctx); err != nil {
			return err
		}
		busy, longest = busy+time.Since(began), max(longest, time.Since(began))
	}
	began := time.Now()
	if _, err := client.Maintain(ctx); err != nil {
		return err
	}
	idle := time.Since(began)

	status, err := client.OrganisationStatus(ctx)
	if err != nil {
		return err
	}
	if status.Lag+status.Queued > 0 {
		return fmt.Errorf("maintenance stopped with %d memories unorganised and %d changes queued", status.Lag, status.Queued)
	}
	printTable("Organising", []string{"Memories", "Time", "Longest pass", "Idle pass", "Leaves", "Memories a leaf"}, [][]string{{
		fmt.Sprint(status.Memories), fmt.Sprintf("%.1f s", busy.Seconds()), fmt.Sprintf("%.2f s", longest.Seconds()),
		fmt.Sprintf("%.1f ms", 1000*idle.Seconds()), fmt.Sprint(status.Basins), fmt.Sprintf("%.1f", status.AvgMass),
	}})
	return nil
}

// measureMindmap compares mindmap_search with an exact scan of every vector.
func (p *pile) measureMindmap(ctx context.Context, questions []question) error {
	widths := []*int{new(4), new(8), nil} // nil leaves the default
	shares := make([]float64, len(widths))
	for _, q := range questions {
		rows, _ := p.pool.Query(ctx, `
			WITH asked AS MATERIALIZED (SELECT hexis.query_vector($1, hexis.active_space(), '{}') AS vector),
			flat AS MATERIALIZED (
				SELECT id FROM hexis.memories WHERE key IN (
					SELECT memory_key FROM hexis.vectors, asked GROUP BY 1 ORDER BY max(inner_product(embedding, vector)) DESC LIMIT 10))
			SELECT (SELECT count(*) FROM mindmap_search($1, p_options => jsonb_build_object('query_vector', vector, 'beam_width', width))
			        WHERE memory_id IN (TABLE flat))::float / (SELECT count(*) FROM flat)
			FROM asked, unnest($2::int[]) AS width
			WHERE vector IS NOT NULL`, q.text, widths)
		found, err := pgx.CollectRows(rows, pgx.RowTo[float64])
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return errors.New("a question could not be embedded: see `hexis doctor`")
		}
		for i, share := range found {
			shares[i] += share / float64(len(questions))
		}
	}
	printTable("Share of flat vector search's top ten that mindmap_search finds, in percent",
		[]string{"Questions", "Beam of 4", "Beam of 8", "Default beam"},
		[][]string{{fmt.Sprint(len(questions)), percent(shares[0]), percent(shares[1]), percent(shares[2])}})
	return nil
}

func (p *pile) measureReconstruction(ctx context.Context) error {
	var rows [][]string
	for i, name := range []string{"half of the words", "half, misspelled"} {
		misspell := i == 1
		random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the same cues on every run
		targets := thin(random.Perm(len(p.ids)), pileQueries)
		var reconstructed, recalled float64
		for _, target := range targets {
			cue := makeCue(random, p.items[target].Content, misspell)
			whole, warnings, err := p.Reconstruct(ctx, cue, 1, memory.Search{})
			if err != nil {
				return err
			}
			if len(warnings) > 0 {
				return errors.New(warnings[0].Message)
			}
			hits, err := recallWith(p.Client, plain)(ctx, memory.DefaultScope, cue)
			if err != nil {
				return err
			}
			if slices.Index(whole.SourceIDs, p.ids[target]) == 0 {
				reconstructed++
			}
			if slices.Index(hits, p.ids[target]) == 0 {
				recalled++
			}
		}
		asked := float64(len(targets))
		rows = append(rows, []string{name, fmt.Sprint(len(targets)), percent(reconstructed / asked), percent(recalled / asked)})
	}
	printTable("How often the memory comes first, in percent", []string{"Cue", "Count", "reconstruct", "recall"}, rows)
	return nil
}

// makeCue keeps a random half of a text's words, in order. To misspell, it swaps two letters in each word of five or more.
func makeCue(random *rand.Rand, text string, misspell bool) string {
	words := strings.Fields(text)
	places := random.Perm(len(words))[:len(words)/2]
	slices.Sort(places)
	kept := make([]string, len(places))
	for i, place := range places {
		letters := []rune(words[place])
		if misspell && len(letters) >= 5 {
			at := 1 + random.IntN(len(letters)-2)
			letters[at], letters[at+1] = letters[at+1], letters[at]
		}
		kept[i] = string(letters)
	}
	return strings.Join(kept, " ")
}
