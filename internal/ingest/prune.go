package ingest

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/internal/ingest/project"
)

// Outdated is something in memory that its file no longer bears out.
type Outdated struct {
	Path      string    `json:"path"`
	Status    Freshness `json:"status"`
	Document  string    `json:"document,omitempty"`
	SummaryID uuid.UUID `json:"summary_id,omitzero"`
	Symbol    string    `json:"symbol,omitempty"` // that the summary is of
}

// FindOutdated returns, of what is stored for these files and folders, the documents whose files are gone and the summaries
// whose files are gone or have changed.
func (in *Ingester) FindOutdated(ctx context.Context, paths []string) (found []Outdated, err error) {
	var folders []string
	for _, path := range paths {
		if resolved, err := project.Resolve(path); err == nil && path != "" { // any other has been reported as a failure
			folders = append(folders, resolved)
		}
	}
	isAsked := func(path string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return isWithin(path, folder) })
	}
	documents, err := in.listWithKin(ctx)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if place := in.placeOf(document); isFile(document) && document.Chunks > 0 && isAsked(place) && isGone(place) {
			found = append(found, Outdated{Path: place, Status: Missing, Document: document.Name})
		}
	}
	here := in.options.Checkout
	if here.Root == "" {
		return found, nil
	}
	summaries, err := Summaries(ctx, in.db, in.options.Scope, "")
	for _, summary := range summaries {
		if path := filepath.Join(here.Root, filepath.FromSlash(summary.Path)); isAsked(path) {
			if status := summary.Freshness(here); status != Current {
				found = append(found, Outdated{Path: path, Status: status, SummaryID: summary.MemoryID, Symbol: summary.Symbol})
			}
		}
	}
	return found, err
}

// Prune supersedes outdated documents' chunks and archives outdated summaries. It erases nothing.
func (in *Ingester) Prune(ctx context.Context, outdated []Outdated) (superseded int, err error) {
	for _, item := range outdated {
		chunks := 0
		if item.Document != "" {
			chunks, err = db.Value[int](ctx, in.db, `SELECT retire_document($1, $2)`, item.Document, in.options.Scope)
		} else {
			_, err = in.db.Exec(ctx, `SELECT forget($1)`, item.SummaryID)
		}
		if superseded += chunks; err != nil {
			break
		}
	}
	return superseded, err
}
