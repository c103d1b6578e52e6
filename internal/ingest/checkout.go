package ingest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hexis/internal/ingest/format"
	"hexis/internal/ingest/project"
)

// labelOf is a file's path in its repository or in the run's project, or else its folder and name.
func (in *Ingester) labelOf(path string) string {
	folder := filepath.Dir(path)
	root := in.options.Checkout.Root
	if found, err := project.Find(folder); err == nil && found.Repository {
		root = found.Root
	}
	if inside, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(inside) {
		return filepath.ToSlash(inside)
	}
	return filepath.ToSlash(filepath.Join(filepath.Base(folder), filepath.Base(path)))
}

// placeOf returns where a stored document's file is now. One that came from another clone or worktree of the run's
// project, or from where the project was before it moved, is at the same place in this one.
func (in *Ingester) placeOf(document Document) string {
	if !in.kin[rootOf(document)] {
		return document.Origin
	}
	return filepath.Join(in.options.Checkout.Root, filepath.FromSlash(document.Label))
}

// storedName returns the name of a file's document. A project's file is one document, whichever checkout it is read in.
func (in *Ingester) storedName(ctx context.Context, path string) (string, error) {
	if in.names == nil && in.options.Checkout.Repository {
		documents, err := in.listWithKin(ctx)
		if err != nil {
			return "", err
		}
		in.names = map[string]string{}
		for _, document := range documents {
			isInZip := strings.HasPrefix(document.Name, document.Origin+"/")
			if place := in.placeOf(document); isFile(document) && !isInZip && (in.names[place] == "" || document.Name == place) {
				in.names[place] = document.Name
			}
		}
	}
	if name, found := in.names[path]; found {
		return name, nil
	}
	return path, nil
}

// isFile says whether a document stands for a file on this machine. A conversation outlives its file.
func isFile(document Document) bool {
	return filepath.IsAbs(document.Name) && filepath.IsAbs(document.Origin) && document.Format != format.ClaudeCode
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func isWithin(path, folder string) bool {
	inside, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(inside)
}
