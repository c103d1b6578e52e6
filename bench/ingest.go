package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// measureIngesting times `hexis ingest` of one Markdown file into a new brain, in this build and in an earlier one.
// The embedder is off, as the command does not wait for it.
func measureIngesting(ctx context.Context, b *bench) (err error) {
	releases, err := b.releases(ctx)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "hexis-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	path := filepath.Join(folder, "notes.md")

	var rows [][]string
	for _, megabytes := range []int{2, 20} {
		if err := os.WriteFile(path, newGenerator(b.data).markdown(megabytes*1e6), 0o600); err != nil {
			return err
		}
		var seconds []float64
		for _, r := range releases {
			took, err := r.ingest(ctx, fmt.Sprint("ingest_", megabytes), path)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			seconds = append(seconds, took.Seconds())
		}
		rows = append(rows, []string{
			fmt.Sprint(megabytes, " MB"), fmt.Sprintf("%.1f", seconds[0]), fmt.Sprintf("%.1f", seconds[1]), fmt.Sprintf("%.2f", seconds[1]/seconds[0]),
		})
	}
	printTable("Ingesting Markdown", []string{"File", releases[0].name + ", s", releases[1].name + ", s", "Ratio"}, rows)
	return nil
}

// markdown writes turns as paragraphs, under a heading for each thread.
func (g *generator) markdown(size int) []byte {
	var text strings.Builder
	for text.Len() < size {
		if g.made%turnsPerThread == 0 {
			fmt.Fprintf(&text, "## Part %d\n\n", g.made/turnsPerThread+1)
		}
		text.WriteString(g.next("").Content + "\n\n")
	}
	return []byte(text.String())
}

func (r *release) ingest(ctx context.Context, name, path string) (time.Duration, error) {
	made, err := r.newBrain(ctx, name)
	if err != nil {
		return 0, err
	}
	if err := made.SetConfig(ctx, "embedding.provider", []byte(`"off"`)); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err = r.run(ctx, "--brain", name, "ingest", path)
	took := time.Since(began)
	return took, errors.Join(err, r.drop(ctx, made))
}
