// Package embed turns text into vectors, for Postgres and for the job queue.
//
// A brain's space names a model: a local one (local.go, kept by cache.go)
// or an OpenAI-compatible endpoint (remote.go). A Service answers Postgres's
// calls (call.go), embeds new memories (jobs.go), and moves a brain to another
// model when its settings change (switch.go). It also scores pairs of texts, for
// deep recall (rerank.go).
package embed

import (
	"context"
	"errors"
	"math"

	"hexis/internal/embed/bert"
)

// Network is a loaded transformer. Package onnx has the real one, which keeps
// cgo out of this package.
type Network interface {
	// Run returns each row's hidden states: a vector per token, end to end.
	Run(rows [][]int32) ([][]float32, error)
	// Trim gives the memory of finished runs back to the system.
	Trim()
	Close() error
}

// Runtime loads networks.
type Runtime struct {
	// OpenFile opens the network in an .onnx file.
	OpenFile func(path string) (Network, error)
	// LoadGraph loads one that was built from safetensors.
	LoadGraph bert.Loader
}

// A model returns one result for each text. The error that it returns is not caused by any text,
// so the same request may succeed later.
type model interface {
	embed(ctx context.Context, r request) ([]result, error)
}

type request struct {
	texts      []string
	prefix     string // put before every window
	truncate   bool   // embed only the first window
	background bool   // it must not delay a query
}

// A result is a unit vector for each window of a text, or why the text has none.
type result struct {
	windows [][]float32
	err     error
}

var errUnusableVector = errors.New("the model returned a vector that is empty, zero or not finite")

// normalize scales v to unit length. It refuses a vector with no direction:
// its distance to anything would be NaN, which Postgres ranks above all numbers.
func normalize(v []float32) error {
	var squares float64
	for _, x := range v {
		squares += float64(x) * float64(x)
	}
	if squares == 0 || math.IsNaN(squares) || math.IsInf(squares, 0) {
		return errUnusableVector
	}
	length := math.Sqrt(squares)
	for i, x := range v {
		v[i] = float32(float64(x) / length)
	}
	return nil
}
