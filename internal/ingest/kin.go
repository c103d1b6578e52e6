package ingest

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"hexis/db"
	"hexis/internal/ingest/project"
)

// maxCompared is how many files of a checkout that is gone are compared with this one's.
const maxCompared = 20

// rootOf returns the checkout that a document was last read in, or "".
func rootOf(document Document) string {
	root, isInRoot := strings.CutSuffix(document.Origin, string(filepath.Separator)+filepath.FromSlash(document.Label))
	if !isInRoot || !filepath.IsAbs(root) {
		return ""
	}
	return root
}

// listWithKin returns the scope's documents, and finds which of their checkouts are the run's project's, for placeOf.
func (in *Ingester) listWithKin(ctx context.Context) ([]Document, error) {
	documents, err := List(ctx, in.db, in.options.Scope)
	if err != nil || !in.options.Checkout.Repository {
		return documents, err
	}
	for _, document := range documents {
		root := rootOf(document)
		if _, isKnown := in.kin[root]; !isKnown && root != "" {
			if in.kin[root], err = in.isKin(ctx, root, documents); err != nil {
				return nil, err
			}
		}
	}
	return documents, nil
}

// isKin says whether root is, or was, another checkout of the project. That it is gone shows nothing: it may be another
// project on a drive that is not mounted.
func (in *Ingester) isKin(ctx context.Context, root string, documents []Document) (bool, error) {
	here := in.options.Checkout
	if there, err := project.Find(root); !errors.Is(err, fs.ErrNotExist) {
		return err == nil && root != here.Root && there.Root == root && there.Scope == here.Scope, nil
	} else if isWithin(root, here.Root) {
		return false, nil
	}
	// A document keeps the name that it had in the first checkout, and has the origin of the last.
	wasReadInBoth := func(document Document) bool {
		label := filepath.FromSlash(document.Label)
		ours, theirs := filepath.Join(here.Root, label), filepath.Join(root, label)
		return document.Name == ours && document.Origin == theirs || document.Name == theirs && document.Origin == ours
	}
	if here.IsNamedAfter(root) || slices.ContainsFunc(documents, wasReadInBoth) {
		return true, nil
	}
	return in.areMostlyHere(ctx, samplesFrom(root, documents))
}

// samplesFrom picks a checkout's documents that are stored as they were written. Source comes first, as unrelated
// projects share a licence and the like.
func samplesFrom(root string, documents []Document) []Document {
	var source, prose []Document
	for _, document := range documents {
		switch {
		case document.Chunks == 0 || rootOf(document) != root:
		case document.Format == "code":
			source = append(source, document)
		case document.Format == "markdown" || document.Format == "text":
			prose = append(prose, document)
		}
	}
	if len(source) == 0 {
		source = prose
	}
	return source[:min(len(source), maxCompared)]
}

// areMostlyHere says whether more than half of the documents have the text of this checkout's file at the same path.
func (in *Ingester) areMostlyHere(ctx context.Context, documents []Document) (bool, error) {
	same := 0
	for _, document := range documents {
		stored, err := db.Value[string](ctx, in.db, `SELECT text FROM read_document($1, p_scopes => ARRAY[$2])`, document.Name, in.options.Scope)
		if err != nil {
			return false, err
		}
		if source, err := ReadSource(in.options.Checkout, document.Label); err == nil && strings.TrimSpace(source) == strings.TrimSpace(stored) {
			same++
		}
	}
	return 2*same > len(documents), nil
}
