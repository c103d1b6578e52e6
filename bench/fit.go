package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/memory"
)

// fitted are the weights on which conversations have something to say. Keywords keep theirs, as the scale for the others.
var fitted = []string{"vector", "context", "episode", "date", "speaker", "length", "long", "novelty", "asking", "first_person", "detail"}

const (
	folds      = 5
	fitResults = 40  // for each question
	nudge      = 0.3 // how far a weight's logarithm is raised to see its effect
)

// outcome is one result of a question: the logarithm of its merit, and how that moves with the logarithm of each weight.
type outcome struct {
	merit  float64
	slopes []float64
	share  float64 // of the question's evidence
}

type asked struct {
	fold     int
	weight   float64 // each data set counts the same, however many questions it has
	outcomes []outcome
}

// fitWeights knows nothing of the ranker's formulas: it learns each weight's effect by asking recall.
func fitWeights(ctx context.Context, b *bench) error {
	loaded, err := b.corpus(ctx)
	if err != nil {
		return err
	}
	now, err := loaded.currentWeights(ctx)
	if err != nil {
		return err
	}
	questions, err := loaded.measureSlopes(ctx, b.data, now)
	if err != nil {
		return err
	}
	before, leftOut := scores{}, scores{} // by data set
	for fold := range min(folds, len(b.data)) {
		rest := slices.DeleteFunc(slices.Clone(questions), func(q asked) bool { return q.fold == fold })
		trained := now.moved(bestSteps(rest))
		for i := fold; i < len(b.data); i += folds {
			if err := errors.Join(loaded.addRecall(ctx, before, b.data[i], now), loaded.addRecall(ctx, leftOut, b.data[i], trained)); err != nil {
				return err
			}
		}
	}

	best := now.moved(bestSteps(questions))
	var rows [][]string
	for _, name := range fitted {
		rows = append(rows, []string{name, fmt.Sprint(now[name]), fmt.Sprintf("%.2g", best[name])})
	}
	printTable("The ranker's weights", []string{"Weight", "Now", "Fitted"}, rows)
	rows = nil
	for _, dataSet := range slices.Sorted(maps.Keys(before)) {
		rows = append(rows, []string{dataSet, percent(before.mean(dataSet)), percent(leftOut.mean(dataSet))})
	}
	printTable("Evidence recall@10", []string{"Data", "Now", "Fitted, on the conversations left out"}, rows)
	return nil
}

func (c *corpus) addRecall(ctx context.Context, byDataSet scores, one conversation, with weights) error {
	result, err := c.recallWeighted(ctx, []conversation{one}, with)
	byDataSet[one.dataSet] = append(byDataSet[one.dataSet], result[allQuestions]...)
	return err
}

func (c *corpus) currentWeights(ctx context.Context) (weights, error) {
	now := weights{}
	for _, name := range fitted {
		weight, err := db.Value[float64](ctx, c.pool, `SELECT get_config('recall.weight_' || $1)::float`, name)
		if err != nil {
			return nil, err
		}
		now[name] = weight
	}
	return now, nil
}

func (w weights) moved(steps []float64) weights {
	after := weights{}
	for i, name := range fitted {
		after[name] = w[name] * math.Exp(steps[i])
	}
	return after
}

// merits returns, for each question in turn, its results' merits as logarithms. They are right up to a constant.
func (c *corpus) merits(ctx context.Context, data []conversation, changed weights) (all []map[uuid.UUID]float64, err error) {
	err = c.weighted(ctx, changed, func(client *memory.Client) error {
		for _, conversation := range data {
			for _, q := range conversation.questions {
				result, err := client.Recall(ctx, memory.Query{Text: q.text, Scopes: []string{conversation.scope}, Limit: fitResults})
				if err != nil {
					return err
				}
				merits := map[uuid.UUID]float64{}
				for _, hit := range result.Hits {
					if hit.Score > 0 {
						merits[hit.ID] = math.Log(-math.Log1p(-hit.Score))
					}
				}
				all = append(all, merits)
			}
		}
		return nil
	})
	return all, err
}

func (c *corpus) measureSlopes(ctx context.Context, data []conversation, now weights) (questions []asked, err error) {
	runs := make([][]map[uuid.UUID]float64, len(fitted))
	for i, name := range fitted {
		progress("Raising %s", name)
		if runs[i], err = c.merits(ctx, data, weights{name: now[name] * math.Exp(nudge)}); err != nil {
			return nil, err
		}
	}
	base, err := c.merits(ctx, data, now)
	if err != nil {
		return nil, err
	}
	sizes := questionsByDataSet(data)
	for number, conversation := range data {
		for _, q := range conversation.questions {
			at, one := len(questions), asked{fold: number % folds, weight: 1 / sizes[conversation.dataSet]}
			for id, merit := range base[at] {
				result := outcome{merit: merit, slopes: slopesOf(runs, at, id, merit)}
				if slices.Contains(q.evidence, c.turnOf[id]) {
					result.share = 1 / float64(len(q.evidence))
				}
				if len(result.slopes) == len(runs) {
					one.outcomes = append(one.outcomes, result)
				}
			}
			questions = append(questions, one)
		}
	}
	return questions, nil
}

func questionsByDataSet(data []conversation) map[string]float64 {
	sizes := map[string]float64{}
	for _, conversation := range data {
		sizes[conversation.dataSet] += float64(len(conversation.questions))
	}
	return sizes
}

// slopesOf leaves out the runs in which the memory was no result of that question.
func slopesOf(runs [][]map[uuid.UUID]float64, question int, id uuid.UUID, merit float64) (slopes []float64) {
	for _, run := range runs {
		if raised, isThere := run[question][id]; isThere {
			slopes = append(slopes, (raised-merit)/nudge)
		}
	}
	return slopes
}

// bestSteps finds the changes to the weights' logarithms, by gradient descent (AdaGrad). Each piece of evidence competes in
// a softmax with the results that are none. The slopes hold only nearby, so large steps are penalised.
func bestSteps(questions []asked) []float64 {
	const rounds, rate, penalty, sharpness = 200, 0.1, 0.01, 6
	steps, squares := make([]float64, len(fitted)), make([]float64, len(fitted))
	for range rounds {
		gradient := make([]float64, len(fitted))
		var total float64
		for _, q := range questions {
			q.addGradient(gradient, steps, sharpness)
			total += q.weight
		}
		for i := range steps {
			slope := gradient[i]/total + 2*penalty*steps[i]
			squares[i] += slope * slope
			steps[i] -= rate * slope / math.Sqrt(squares[i]+1e-12)
		}
	}
	return steps
}

func (q asked) addGradient(gradient, steps []float64, sharpness float64) {
	odds := make([]float64, len(q.outcomes))
	var others, pull float64
	for i, result := range q.outcomes {
		merit := result.merit
		for k, slope := range result.slopes {
			merit += slope * steps[k]
		}
		if odds[i] = math.Exp(sharpness * merit); result.share == 0 {
			others += odds[i]
		}
	}
	add := func(result outcome, by float64) {
		for k, slope := range result.slopes {
			gradient[k] += q.weight * sharpness * by * slope
		}
	}
	for i, result := range q.outcomes {
		miss := result.share * others / (odds[i] + others)
		add(result, -miss)
		pull += miss
	}
	for i, result := range q.outcomes {
		if result.share == 0 {
			add(result, pull*odds[i]/others)
		}
	}
}
