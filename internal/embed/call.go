package embed

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"hexis/db"
)

const (
	// spaceLife is how long a remembered space is trusted. Only its key's name can change.
	spaceLife      = 5 * time.Second
	refreshTimeout = 100 * time.Millisecond
	textsPerCall   = 10_000
	// urgentBytes is more than a recall ever asks for. A larger call takes its turn with the backlog, and delays no query.
	urgentBytes = 32 << 10
)

// Call is what Postgres posts to /api/internal/embed. It names only a space:
// the model and its endpoint come from the brain.
type Call struct {
	Brain string   `json:"brain"`
	Space int32    `json:"space"`
	Role  string   `json:"role"`
	Texts []string `json:"texts"`

	// With the role "pairs", the texts are passages to score against the query, and there is no space.
	Query  string `json:"query,omitempty"`
	Model  string `json:"model,omitempty"`  // which must be the brain's recall.deep_model
	Tokens int    `json:"tokens,omitempty"` // the most in a pair
}

// Answer holds unit vectors, by text and then by window, or else a score for each text.
type Answer struct {
	Vectors [][][]float32 `json:"vectors,omitzero"`
	Scores  []float32     `json:"scores,omitzero"`
}

// Embed answers a caller who is waiting. It fails at once if the model has yet to be downloaded.
func (s *Service) Embed(ctx context.Context, call Call) (Answer, error) {
	if call.Role == rolePairs {
		return s.scorePairs(ctx, call)
	}
	if call.Role != roleQuery && call.Role != roleDocument {
		return Answer{}, db.Invalid(`Give "query" or "document".`, "the role is %.40q", call.Role)
	}
	if len(call.Texts) > textsPerCall {
		return Answer{}, db.Invalid("Send them in parts.", "there are %d texts, and the limit is %d", len(call.Texts), textsPerCall)
	}
	sp, err := s.space(ctx, spaceKey{call.Brain, call.Space})
	if err != nil {
		return Answer{}, err
	}
	r, size := sp.request(call.Role, call.Texts), 0
	for _, text := range call.Texts {
		size += len(text)
	}
	r.background = size > urgentBytes && (call.Role == roleDocument || len(call.Texts) > 1) // a query is cut to one window
	results, err := s.embed(ctx, sp, r)
	if err != nil {
		return Answer{}, &db.Error{
			Code: db.CodeEmbedder, Message: err.Error(), Hint: "See `hexis status`. Vectors catch up by themselves once the model answers.",
		}
	}
	vectors := make([][][]float32, len(results))
	for i, result := range results {
		if result.err != nil {
			return Answer{}, db.Invalid("Reword that text.", "the model refused text %d of %d: %v", i+1, len(results), result.err)
		}
		vectors[i] = result.windows
	}
	return Answer{Vectors: vectors}, nil
}

type spaceKey struct {
	brain string
	id    int32
}

type knownSpace struct {
	space
	readAt time.Time
}

// space looks a space up, and falls back on the remembered one if no connection is free. The recalls that are waiting
// for this answer may hold every connection that hexisd has.
func (s *Service) space(ctx context.Context, key spaceKey) (space, error) {
	value, _ := s.spaces.Load(key)
	known, isKnown := value.(knownSpace)
	if isKnown && time.Since(known.readAt) < spaceLife {
		return known.space, nil
	}
	if isKnown {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
	}
	sp, err := s.readSpace(ctx, key)
	if err != nil && isKnown && ctx.Err() != nil {
		sp, err = known.space, nil
	}
	if err != nil {
		s.spaces.Delete(key)
		return space{}, err
	}
	s.spaces.Store(key, knownSpace{sp, time.Now()})
	return sp, nil
}

func (s *Service) readSpace(ctx context.Context, key spaceKey) (sp space, err error) {
	pool, err := s.brains.Pool(ctx, key.brain)
	if err != nil {
		return space{}, err
	}
	err = pool.QueryRow(ctx, `SELECT to_jsonb(s) FROM hexis.spaces AS s WHERE id = $1`, key.id).Scan(&sp)
	if errors.Is(err, pgx.ErrNoRows) {
		return space{}, db.NotFound("Its embedding model has changed: try again in a new transaction.", "the brain has no space %d", key.id)
	}
	return sp, err
}
