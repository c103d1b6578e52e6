// Command bench measures Hexis through its public SQL API, in scratch brains on
// the running stack. docs/benchmarks.md has the method and the current figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

// suite prints its figures as Markdown.
type suite func(ctx context.Context, b *bench) error

var suites = map[string]suite{
	"organisation": measureOrganisation,
	"quality":      measureQuality,
	"deep":         measureDeep,
	"ablation":     measureAblation,
	"fit":          fitWeights,
	"index":        measureIndex,
	"abstention":   measureAbstention,
	"latency":      measureLatency,
	"http":         measureHTTP,
	"crowd":        measureCrowd,
	"growth":       measureGrowth,
	"writes":       measureWrites,
	"storing":      measureStoring,
	"ingesting":    measureIngesting,
	"asking":       measureAsking,
	"scopes":       measureScopes,
	"mem0":         measureMem0,
}

// lifeSuites take a folder of lives in place of a file of conversations.
var lifeSuites = map[string]suite{"quality": measureLives, "wording": fitWording}

// repositorySuites take a git repository.
var repositorySuites = map[string]suite{"code": measureCode}

// bench is what the suites of one run share.
type bench struct {
	data   []conversation
	lives  []*life
	keep   string            // a brain to reuse and leave behind, for tuning
	plot   string            // where to draw the quality figures
	brains map[string]*brain // by purpose
	loaded *corpus

	started    []*release
	repository string
	speakers   map[string]speaker // by language
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	b := &bench{brains: map[string]*brain{}}
	path := flag.String("data", "", "data sets in LoCoMo's published format, with commas between; a folder of lives; or a git repository")
	chosen := flag.String("suites", "quality", "what to measure, with commas between: "+namesOf(suites)+"; or languages, alone")
	flag.StringVar(&b.keep, "keep", "", "keep the loaded brains under this name, and reuse them if they are there")
	flag.StringVar(&b.plot, "plot", "", "also draw the quality figures, in this SVG file")
	flag.Parse()

	offered := suites
	if _, statErr := os.Stat(filepath.Join(*path, ".git")); statErr == nil && *path != "" {
		offered, b.repository = repositorySuites, *path
	} else if info, statErr := os.Stat(*path); statErr == nil && info.IsDir() {
		offered = lifeSuites
		b.lives, err = readLives(*path)
	} else if *chosen == "languages" {
		offered = languageSuites
		b.speakers, err = readSpeakers(*path)
	} else {
		b.data, err = readDataSets(strings.Split(*path, ","))
	}
	if err != nil {
		return err
	}
	names := strings.Split(*chosen, ",")
	for _, name := range names {
		if offered[name] == nil {
			return fmt.Errorf("there is no suite %q for this data: choose from %s", name, namesOf(offered))
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	defer func() {
		err = errors.Join(err, b.dropBrains(context.WithoutCancel(ctx)), b.stopReleases(context.WithoutCancel(ctx)))
	}()
	for _, name := range names {
		if err := offered[name](ctx, b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func namesOf(offered map[string]suite) string {
	return strings.Join(slices.Sorted(maps.Keys(offered)), ", ")
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// printTable prints a Markdown table under a heading.
func printTable(title string, header []string, rows [][]string) {
	fmt.Printf("\n%s\n\n", title)
	for _, row := range append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows...) {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f", 100*share) }
