// Package bert runs a BERT-family model from its safetensors. It writes the layers as an ONNX graph (build.go), in memory.
// The table of words, which is most of the file, stays on disk: a text reads only its own rows.
package bert

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// WeightsFile is the name of the weights in a model's folder.
const WeightsFile = "model.safetensors"

// Graph is a loaded ONNX graph. Package onnx has the real one, which keeps cgo out of this package.
type Graph interface {
	// Run takes [Input], a vector for each of that many tokens, and returns [Output].
	Run(embeddings []float32, tokens int) ([]float32, error)
	// Trim gives the memory of finished runs back to the system.
	Trim()
	Close() error
}

// Loader loads an encoded ONNX model.
type Loader func(model []byte) (Graph, error)

// Options say how to build a model.
type Options struct {
	// Int8 rounds the layers' weights and inputs to bytes, which is about twice as fast.
	Int8 bool
	// Scores builds a cross-encoder, for [Model.Score] in place of [Model.Run].
	Scores bool
}

// Model is safe for concurrent use.
type Model struct {
	graph               Graph
	words               tensor
	positions, segments []float32 // a row for each place in a text, and for each text of a pair
}

// Open loads the model in a folder that has config.json and [WeightsFile].
func Open(dir string, options Options, load Loader) (*Model, error) {
	c, f, err := readConfig(filepath.Join(dir, "config.json"))
	if err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(dir, WeightsFile))
	if err != nil {
		return nil, err
	}
	m, err := newModel(file, &builder{config: c, family: f, int8: options.Int8}, options.Scores, load)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("load %s: %w", file.Name(), err), file.Close())
	}
	return m, nil
}

func newModel(file *os.File, b *builder, scores bool, load Loader) (_ *Model, err error) {
	if b.weights, err = readCheckpoint(file); err != nil {
		return nil, err
	}
	words, err := b.weights.tensor("embeddings.word_embeddings.weight", b.Width)
	if err != nil {
		return nil, err
	}
	m := &Model{words: words, positions: b.read("embeddings.position_embeddings.weight", b.Width), segments: make([]float32, b.Width)}
	if b.positionsFollowThePaddingsIndex {
		m.positions = m.positions[min(b.Padding+1, len(m.positions)/b.Width)*b.Width:]
	}
	if b.hasSegments {
		m.segments = b.read("embeddings.token_type_embeddings.weight", b.Width)
	}
	encoded, err := b.build(scores)
	if err != nil {
		return nil, err
	}
	m.graph, err = load(encoded)
	return m, err
}

// Run returns the hidden states of each row of token ids: a vector per token, end to end. Each row runs alone. Int8 takes its
// scales from all of a run's tokens, so in a batch a text's vector would depend on its neighbours.
func (m *Model) Run(rows [][]int32) (_ [][]float32, err error) {
	states := make([][]float32, len(rows))
	for i, ids := range rows {
		if states[i], err = m.run(ids, len(ids)); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// Score returns a cross-encoder's logit for a pair of texts, of which the second begins at ids[second].
func (m *Model) Score(ids []int32, second int) (float32, error) {
	logits, err := m.run(ids, second)
	if err != nil {
		return 0, err
	}
	return logits[0], nil
}

func (m *Model) run(ids []int32, second int) ([]float32, error) {
	width := m.words.columns
	if len(ids)*width > len(m.positions) {
		return nil, fmt.Errorf("the model takes %d tokens, and was given %d", len(m.positions)/width, len(ids))
	}
	embeddings, buffer, segment := make([]float32, len(ids)*width), make([]byte, 4*width), m.segments
	for place, id := range ids {
		if id < 0 || int(id) >= m.words.rows {
			return nil, fmt.Errorf("the model has no token %d: its tokenizer.json is another model's", id)
		}
		if place == second && len(m.segments) > width {
			segment = m.segments[width:]
		}
		embedding, position := embeddings[place*width:][:width], m.positions[place*width:]
		if err := m.words.read(embedding, buffer, int(id)); err != nil {
			return nil, err
		}
		for i := range embedding {
			embedding[i] += segment[i] + position[i]
		}
	}
	return m.graph.Run(embeddings, len(ids))
}

// Trim gives the memory of finished runs back to the system.
func (m *Model) Trim() { m.graph.Trim() }

// Close frees the model. No run may be in progress.
func (m *Model) Close() error { return errors.Join(m.graph.Close(), m.words.file.Close()) }
