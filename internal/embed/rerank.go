package embed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"hexis/db"
)

const (
	// rolePairs marks a [Call] for a cross-encoder's scores.
	rolePairs = "pairs"

	passagesPerCall = 1000
	shortestPair    = 16
)

// A scorer is a network that reads a query and a passage together.
type scorer interface {
	Score(ids []int32, second int) (float32, error)
}

// reranker is the cross-encoder that a brain's settings name.
type reranker struct {
	brain, model string
}

// scorePairs answers hexis.cross_scores. It fails at once if the model has yet to be downloaded.
func (s *Service) scorePairs(ctx context.Context, call Call) (Answer, error) {
	if len(call.Texts) > passagesPerCall {
		return Answer{}, db.Invalid("Send them in parts.", "there are %d passages, and the limit is %d", len(call.Texts), passagesPerCall)
	}
	spec, err := s.rerankerSpec(ctx, reranker{call.Brain, call.Model})
	if err != nil {
		return Answer{}, err
	}
	var answer Answer
	err = s.cache.get(spec).use(ctx, func(l *local) (err error) {
		answer.Scores, err = l.score(ctx, call.Query, call.Texts, call.Tokens)
		return err
	})
	switch {
	case errors.Is(err, errDownloading):
		return Answer{}, &db.Error{Code: db.CodeEmbedder, Message: err.Error(), Hint: "It is fetched once. Ask again in a moment."}
	case err != nil:
		return Answer{}, &db.Error{Code: db.CodeEmbedder, Message: err.Error(), Hint: "hexisd keeps trying. Check the network, and the setting recall.deep_model."}
	}
	return answer, nil
}

// rerankerSpec lets no caller load a model that the brain has not named. It asks the brain only once, as the recalls that
// are waiting for their scores may hold every connection that hexisd has.
func (s *Service) rerankerSpec(ctx context.Context, asked reranker) (modelSpec, error) {
	known, _ := s.rerankers.Load(asked)
	if spec, isKnown := known.(modelSpec); isKnown {
		return spec, nil
	}
	pool, err := s.brains.Pool(ctx, asked.brain)
	if err != nil {
		return modelSpec{}, err
	}
	spec := modelSpec{scores: true}
	if err := pool.QueryRow(ctx, `SELECT name, hexis.model_preset('local', name) FROM hexis.setting_text('recall.deep_model') AS name`).
		Scan(&spec.name, &spec.loading); err != nil {
		return modelSpec{}, db.Translate(err)
	}
	if spec.name != asked.model {
		return modelSpec{}, db.Invalid("Commit the change to that setting first.", "recall.deep_model is not %.200q", asked.model)
	}
	s.rerankers.Store(asked, spec)
	return spec, nil
}

// score gives each passage its logit. A pair is cut to that many tokens, of which the query may take half.
// Pairs have their own lanes, so that they never hold up a query's vector.
func (l *local) score(ctx context.Context, query string, passages []string, tokens int) ([]float32, error) {
	network, scores := l.network.(scorer)
	if !scores {
		return nil, errors.New("the model is not a cross-encoder")
	}
	tokens = min(max(tokens, shortestPair), l.window)
	opening := slices.Concat([]int32{l.tokenizer.Start}, l.windows(query, tokens/2, true)[0], l.tokenizer.Between)
	logits := make([]float32, len(passages))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, passage := range passages {
		group.Go(func() (err error) {
			if err := l.background.Acquire(ctx, 1); err != nil {
				return err
			}
			defer l.background.Release(1)
			ids := slices.Concat(opening, l.windows(passage, tokens-len(opening)-1, true)[0], []int32{l.tokenizer.End})
			logits[i], err = network.Score(ids, len(opening))
			if logit := float64(logits[i]); math.IsNaN(logit) || math.IsInf(logit, 0) {
				return fmt.Errorf("the model gave a pair the score %v", logit)
			}
			return err
		})
	}
	return logits, group.Wait()
}
