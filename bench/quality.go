package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/memory"
)

const allQuestions = "all"

// search returns a system's ten best memories.
type search func(ctx context.Context, scope, query string) ([]uuid.UUID, error)

var (
	plain       = memory.QueryOptions{}
	keywordOnly = memory.QueryOptions{Embedding: memory.Embedding{KeywordOnly: true}}
)

func recallWith(client *memory.Client, options memory.QueryOptions) search {
	return func(ctx context.Context, scope, query string) ([]uuid.UUID, error) {
		result, err := client.Recall(ctx, memory.Query{Text: query, Scopes: []string{scope}, Options: options})
		if len(result.Warnings) > 0 {
			return nil, errors.New(result.Warnings[0].Message)
		}
		ids := make([]uuid.UUID, len(result.Hits))
		for i, hit := range result.Hits {
			ids[i] = hit.ID
		}
		return ids, err
	}
}

// scores holds each question's share of evidence found, by category.
type scores map[string][]float64

func (s scores) mean(category string) float64 {
	var sum float64
	for _, score := range s[category] {
		sum += score
	}
	return sum / float64(len(s[category]))
}

// evidenceRecall asks every question, and notes the share of its evidence turns among the ten results.
func (c *corpus) evidenceRecall(ctx context.Context, data []conversation, find search) (scores, error) {
	found := scores{}
	for _, conversation := range data {
		for _, q := range conversation.questions {
			ids, err := find(ctx, conversation.scope, q.text)
			if err != nil {
				return nil, err
			}
			c.score(found, q, ids)
		}
	}
	return found, nil
}

func (c *corpus) score(found scores, q question, ids []uuid.UUID) {
	ids = slices.DeleteFunc(ids, func(id uuid.UUID) bool { return !slices.Contains(q.evidence, c.turnOf[id]) })
	for _, category := range []string{allQuestions, q.category} {
		found[category] = append(found[category], float64(len(ids))/float64(len(q.evidence)))
	}
}

func measureQuality(ctx context.Context, b *bench) error {
	loaded, err := b.corpus(ctx)
	if err != nil {
		return err
	}
	if err := loaded.buildBaselines(ctx, true); err != nil {
		return err
	}
	header := []string{"Questions", "Count", "Hexis", "Hexis, embedder off", "pgvector top-k", "Usual hybrid"}
	var results []scores
	for _, find := range []search{
		recallWith(loaded.Client, plain), recallWith(loaded.Client, keywordOnly), loaded.baseline(vectorBaseline), loaded.baseline(hybridBaseline),
	} {
		result, err := loaded.evidenceRecall(ctx, b.data, find)
		if err != nil {
			return err
		}
		results = append(results, result)
	}

	var rows [][]string
	for _, category := range slices.Sorted(maps.Keys(results[0])) {
		row := []string{category, fmt.Sprint(len(results[0][category]))}
		for _, result := range results {
			row = append(row, percent(result.mean(category)))
		}
		rows = append(rows, row)
	}
	const title = "Evidence recall@10, in percent"
	printTable(title, header, rows)
	fmt.Printf("\nrecall@10: %s\n", percent(results[0].mean(allQuestions)))
	if b.plot == "" {
		return nil
	}
	return writePlot(b.plot, title, header[2:], rows)
}

// measureDeep is apart from measureQuality, because it takes several times as long.
func measureDeep(ctx context.Context, b *bench) error {
	loaded, err := b.corpus(ctx)
	if err != nil {
		return err
	}
	if err := loaded.awaitCrossEncoder(ctx); err != nil {
		return err
	}
	result, err := loaded.evidenceRecall(ctx, b.data, recallWith(loaded.Client, memory.QueryOptions{Deep: true}))
	if err != nil {
		return err
	}
	var rows [][]string
	for _, category := range slices.Sorted(maps.Keys(result)) {
		rows = append(rows, []string{category, percent(result.mean(category))})
	}
	printTable("Evidence recall@10 with deep, in percent", []string{"Questions", "Hexis"}, rows)
	return nil
}

// measureAblation turns each signal off in turn, or on if it is off by default.
func measureAblation(ctx context.Context, b *bench) error {
	loaded, err := b.corpus(ctx)
	if err != nil {
		return err
	}
	whole, err := loaded.evidenceRecall(ctx, b.data, recallWith(loaded.Client, plain))
	if err != nil {
		return err
	}
	settings, err := loaded.Settings(ctx)
	if err != nil {
		return err
	}

	rows := [][]string{{"none", "", percent(whole.mean(allQuestions)), ""}}
	for _, setting := range settings {
		signal, isWeight := strings.CutPrefix(setting.Key, "recall.weight_")
		if !isWeight || signal == "deep" {
			continue
		}
		weight := 0.0
		if string(setting.Value) == "0" {
			weight = 0.2
		}
		changed, err := loaded.recallWeighted(ctx, b.data, weights{signal: weight})
		if err != nil {
			return err
		}
		change := changed.mean(allQuestions) - whole.mean(allQuestions)
		rows = append(rows, []string{signal, fmt.Sprintf("%s to %g", setting.Value, weight), percent(changed.mean(allQuestions)), fmt.Sprintf("%+.1f", 100*change)})
	}
	printTable("Evidence recall@10 with one weight changed", []string{"Signal", "Weight", "recall@10", "Change"}, rows)
	return nil
}

// weights are values for the settings recall.weight_NAME.
type weights map[string]float64

// weighted runs work with a client that has those weights.
func (c *corpus) weighted(ctx context.Context, changed weights, work func(client *memory.Client) error) error {
	return c.rolledBack(ctx, func(tx pgx.Tx) error {
		client := memory.New(tx)
		for name, weight := range changed {
			if err := client.SetConfig(ctx, "recall.weight_"+name, fmt.Append(nil, weight)); err != nil {
				return err
			}
		}
		return work(client)
	})
}

func (c *corpus) recallWeighted(ctx context.Context, data []conversation, changed weights) (result scores, err error) {
	err = c.weighted(ctx, changed, func(client *memory.Client) (err error) {
		result, err = c.evidenceRecall(ctx, data, recallWith(client, plain))
		return err
	})
	return result, err
}
