package memory

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/internal/transport"
)

type embedRequest struct {
	Brain     string   `json:"brain"`
	Space     int      `json:"space"`
	TimeoutMS int      `json:"-"`
	Texts     []string `json:"texts"`
	Role      string   `json:"role" db:"-"`
}

// Embedding holds the options that say how a query gets its vector. Left empty, the brain gets it.
type Embedding struct {
	Vector      []float32 `json:"query_vector,omitempty"` // the query's, when the caller has it
	Space       int       `json:"query_space,omitempty"`  // the EmbeddingStatus.Space that Vector was made for, if it is known
	KeywordOnly bool      `json:"keyword_only,omitempty"`
}

// Embed fills in a query's Embedding wherever SQL could not get the vector by
// itself. If the embedder fails, it falls back to keywords and returns a warning.
func (c *Client) Embed(ctx context.Context, text string, embedding *Embedding) ([]db.Warning, error) {
	return c.embed(ctx, text, nil, embedding)
}

// embed is Embed, of the text that recall would embed in those scopes. With none, it is of the text itself.
func (c *Client) embed(ctx context.Context, text string, scopes []string, embedding *Embedding) ([]db.Warning, error) {
	if c.services.DaemonURL == "" || embedding.Vector != nil || embedding.KeywordOnly {
		return nil, nil
	}
	// A replica may be on a machine from which the brain's address for hexisd leads nowhere.
	needed, err := query(ctx, c, pgx.RowToStructByPos[embedRequest], `
		SELECT *, ARRAY[CASE WHEN $3::text[] IS NULL THEN $2 ELSE text_to_embed($2, $3) END] FROM client_embedding($1)`,
		c.services.Replica != nil, text, scopes)
	if err != nil || len(needed) == 0 {
		return nil, err
	}
	request := needed[0]
	request.Role = "query"
	if embedding.Vector, err = request.post(ctx, c.services.DaemonURL+"/api/internal/embed"); err != nil {
		embedding.KeywordOnly = true
		return []db.Warning{{
			Message: fmt.Sprintf("recall is degraded to keywords: %v", err),
			Hint:    "Run `hexis doctor` to see why.",
		}}, ctx.Err()
	}
	embedding.Space = request.Space
	return nil, nil
}

// embedAndSearch is search after embed, with the warnings of both.
func (c *Client) embedAndSearch(
	ctx context.Context, text string, scopes []string, embedding *Embedding, work func(tx pgx.Tx) error,
) ([]db.Warning, error) {
	unembedded, err := c.embed(ctx, text, scopes, embedding)
	if err != nil {
		return nil, err
	}
	warnings, err := c.search(ctx, work)
	return append(unembedded, warnings...), err
}

func (r embedRequest) post(ctx context.Context, url string) ([]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(r.TimeoutMS)*time.Millisecond)
	defer cancel()
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := transport.Daemon.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the embedder did not answer (%w)", err)
	}
	defer response.Body.Close()

	var answer struct {
		Vectors [][][]float32 `json:"vectors"`
		Error   *db.Error     `json:"error"`
	}
	switch err := json.NewDecoder(response.Body).Decode(&answer); {
	case err != nil:
		return nil, fmt.Errorf("the embedder's answer (HTTP %d) is unreadable: %w", response.StatusCode, err)
	case answer.Error != nil:
		return nil, errors.New(answer.Error.Message)
	case len(answer.Vectors) == 0 || len(answer.Vectors[0]) == 0:
		return nil, errors.New("the embedder gave no vector")
	}
	return answer.Vectors[0][0], nil
}
