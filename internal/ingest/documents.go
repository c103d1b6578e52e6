package ingest

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/internal/ingest/project"
)

// Document is a stored document.
type Document struct {
	Scope      string    `json:"scope"`
	Name       string    `json:"name"`
	Label      string    `json:"label"`
	Origin     string    `json:"origin"`
	Format     string    `json:"format"`
	Chunks     int       `json:"chunks"`
	IsComplete bool      `json:"is_complete"`
	IngestedAt time.Time `json:"ingested_at"`
}

// List returns a scope's documents.
func List(ctx context.Context, querier db.Querier, scope string) ([]Document, error) {
	rows, _ := querier.Query(ctx, `SELECT * FROM list_documents(ARRAY[$1])`, scope)
	return pgx.CollectRows(rows, pgx.RowToStructByName[Document])
}

// ListAfter returns a page of them: the first whose names come after a name.
func ListAfter(ctx context.Context, querier db.Querier, scope, after string, limit int) ([]Document, error) {
	rows, _ := querier.Query(ctx, `SELECT * FROM list_documents(ARRAY[$1]) WHERE name COLLATE "C" > $2 ORDER BY name COLLATE "C" LIMIT $3`, scope, after, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByName[Document])
}

// Find returns the names of the documents that came from a file or folder, which may be gone, or else of the one
// with that name.
func Find(ctx context.Context, querier db.Querier, scope, nameOrPath string) ([]string, error) {
	path, err := project.Resolve(nameOrPath)
	if err != nil {
		path = nameOrPath // it is not a path, but may be a document's name
	}
	return db.Values[string](ctx, querier, `SELECT * FROM find_documents($1, $2, $3)`, nameOrPath, scope, path)
}

// Study is the work of learning from documents.
type Study struct {
	Chunks   int    `json:"chunks"` // each is one call of the model
	Tokens   int    `json:"estimated_tokens"`
	Obstacle string `json:"obstacle,omitempty"` // what the jobs will wait for
}

// Learn queues fact extraction from the chunks that have not had it. With onlyEstimate it only says what that would take.
func Learn(ctx context.Context, querier db.Querier, scope string, names []string, onlyEstimate bool) (study Study, err error) {
	err = querier.QueryRow(ctx, `SELECT chunks, tokens, coalesce(obstacle, '') FROM learn_from_documents($1, $2, $3)`, names, scope, onlyEstimate).
		Scan(&study.Chunks, &study.Tokens, &study.Obstacle)
	return study, err
}
