package embed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"hexis/db"
	"hexis/worker"
)

const switchPoll = 500 * time.Millisecond

// errVectorsBusy only delays a switch, and is no fault of the model's.
var errVectorsBusy = errors.New("another transaction is using the vectors")

// unrelatedTexts show how similar a model finds texts that have nothing in common.
var unrelatedTexts = []string{
	"The invoice was paid last Thursday.",
	"Owls hunt mostly at night.",
	"How do I reset a router?",
	"She plays cello in an orchestra.",
	"Knead bread dough for ten minutes.",
	"Our flight to Lima leaves early.",
	"His knee still hurts after surgery.",
	"Which party won that election?",
}

// wanted is the space that a brain's settings describe.
type wanted struct {
	space
	untried  bool   // no live space has these settings
	obstacle string // why the switch to it cannot go on
}

func (s *Service) readWanted(ctx context.Context, pool *pgxpool.Pool) (w wanted, err error) {
	var job *int64
	err = pool.QueryRow(ctx, `
		SELECT to_jsonb(w), hexis.is_untried(w), coalesce(hexis.switch_obstacle(w), ''),
		       (SELECT max(id) FROM hexis.jobs WHERE kind = 'switch_model' AND unique_key = 'switch' AND state IN ('queued', 'running'))
		FROM hexis.wanted_space() AS w`,
	).Scan(&w.space, &w.untried, &w.obstacle, &job)
	if err != nil {
		return wanted{}, fmt.Errorf("read the embedding settings: %w", db.Translate(err))
	}
	// Each change of the settings makes a new job, which must not be judged by what went wrong before it.
	if job != nil && w.untried {
		if last, _ := s.switches.Swap(pool.Config().ConnConfig.Database, *job); last != *job {
			s.forgetFailures(w.space)
		}
	}
	return w, nil
}

func (s *Service) forgetFailures(sp space) {
	s.failures.Delete(sp.source)
	if sp.Provider == providerLocal && sp.Model != "" {
		s.cache.get(sp.modelSpec()).tryAgain()
	}
}

// switchModel moves a brain towards the model that its settings name, and
// postpones itself until the move is complete. Each step commits alone, and may be repeated.
func (s *Service) switchModel(ctx context.Context, batch *worker.Batch) error {
	err := s.advanceSwitch(ctx, batch.Pool)
	const lockNotAvailable = "55P03"
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == lockNotAvailable {
		return worker.Postpone(time.Second, errVectorsBusy)
	}
	return err
}

func (s *Service) advanceSwitch(ctx context.Context, q *pgxpool.Pool) error {
	w, err := s.readWanted(ctx, q)
	if err != nil {
		return err
	}
	if w.untried {
		if err := s.openSpace(ctx, q, w.space); err != nil {
			return err
		}
	}
	waitingFor, err := db.Value[*string](ctx, q, `SELECT hexis.advance_switch()`)
	if err != nil {
		return err
	}
	if waitingFor != nil {
		return worker.Postpone(switchPoll, errors.New(*waitingFor))
	}
	for more := true; more; {
		if err := q.QueryRow(ctx, `SELECT hexis.clear_retired_space()`).Scan(&more); err != nil {
			return err
		}
	}
	return nil
}

// openSpace tries the model, and starts to fill its space only if it works.
func (s *Service) openSpace(ctx context.Context, q db.Querier, sp space) error {
	vectors, err := s.probe(ctx, sp)
	if err != nil {
		return worker.Postpone(pauseAfter(sp.source, err), err)
	}
	phrases, err := db.Value[[]string](ctx, q, `SELECT ARRAY(SELECT phrase FROM hexis.matter_phrases($1, $2) ORDER BY place)`, sp.Provider, sp.Model)
	if err != nil {
		return err
	}
	phraseVectors, err := s.vectorsOf(ctx, sp, sp.request(roleQuery, phrases))
	if err != nil {
		return worker.Postpone(pauseAfter(sp.source, err), err)
	}
	err = db.Run(ctx, q, `SELECT hexis.open_space($1, $2, $3, $4)`, sp.recipe, len(vectors[0]), noiseFloor(vectors), phraseVectors)
	if errors.Is(err, db.ErrInvalid) {
		return worker.Postpone(longestPause, err) // new settings end the wait
	}
	return err
}

// probe embeds half of the unrelated texts in each role, so that both prefixes are tried.
func (s *Service) probe(ctx context.Context, sp space) (vectors [][]float32, err error) {
	half := len(unrelatedTexts) / 2
	for _, r := range []request{sp.request(roleQuery, unrelatedTexts[:half]), sp.request(roleDocument, unrelatedTexts[half:])} {
		made, err := s.vectorsOf(ctx, sp, r)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, made...)
		sp.Dimension = len(vectors[0])
	}
	return vectors, nil
}

// vectorsOf fails if any of the texts does.
func (s *Service) vectorsOf(ctx context.Context, sp space, r request) (vectors [][]float32, err error) {
	if len(r.texts) == 0 {
		return nil, nil
	}
	results, err := s.embed(ctx, sp, r)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if result.err != nil {
			return nil, result.err
		}
		vectors = append(vectors, result.windows...)
	}
	return vectors, nil
}

// noiseFloor is one standard deviation above the mean similarity of unrelated texts.
func noiseFloor(vectors [][]float32) float64 {
	var sum, squares, pairs float64
	for i, a := range vectors {
		for _, b := range vectors[:i] {
			similarity := dot(a, b)
			sum, squares, pairs = sum+similarity, squares+similarity*similarity, pairs+1
		}
	}
	mean := sum / pairs
	return min(max(mean+math.Sqrt(max(squares/pairs-mean*mean, 0)), 0), 0.95)
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}
