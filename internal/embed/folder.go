package embed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hexis/internal/embed/bert"
	"hexis/internal/embed/hub"
	"hexis/internal/embed/tokenizer"
)

// longestWindow bounds the cost of attention, which grows with its square.
const longestWindow = 512

// A modelSpec names a local model, and says how to load it.
type modelSpec struct {
	loading

	name   string // on the hub, or an absolute folder
	scores bool   // it is a cross-encoder
}

// loading is the part of a preset that concerns a local model.
type loading struct {
	Revision string `json:"revision"` // on the hub
	Int8     bool   `json:"int8"`
	Window   int    `json:"window"`
	Pooling  string `json:"pooling"` // for a folder that does not say
}

// openLocal loads the model in a folder laid out as on the hub.
func openLocal(dir string, spec modelSpec, runtime Runtime) (*local, error) {
	weights, err := findWeights(dir, spec.scores)
	if err != nil {
		return nil, err
	}
	words, err := tokenizer.Load(filepath.Join(dir, "tokenizer.json"))
	if err != nil {
		return nil, err
	}
	window, err := readWindow(dir, words.MaxLength)
	if err != nil {
		return nil, err
	}
	pool, err := readPooling(dir, spec.Pooling)
	if err != nil {
		return nil, err
	}
	var network Network
	if filepath.Base(weights) != bert.WeightsFile {
		network, err = runtime.OpenFile(weights)
	} else if err = checkModules(dir); err == nil {
		network, err = bert.Open(dir, bert.Options{Int8: spec.Int8, Scores: spec.scores}, runtime.LoadGraph)
	}
	if err != nil {
		return nil, err
	}
	return newLocal(network, words, min(window, cmp.Or(spec.Window, window)), pool), nil
}

// checkModules refuses a model that has layers of its own after the pooling, as its vectors would be wrong without them.
func checkModules(dir string) error {
	var modules []struct {
		Type string `json:"type"`
	}
	if err := readOptional(dir, "modules.json", &modules); err != nil {
		return err
	}
	for _, module := range modules {
		if kind := module.Type[strings.LastIndex(module.Type, ".")+1:]; kind != "Transformer" && kind != "Pooling" && kind != "Normalize" {
			return fmt.Errorf("the model in %s has a %.40q module, which Hexis does not run; serve it through an OpenAI-compatible endpoint instead", dir, kind)
		}
	}
	return nil
}

// checkTellsApart catches ruined weights that have no checksum: they still load, and give every text the same vector.
func (l *local) checkTellsApart(ctx context.Context, dir string) error {
	const alike = 0.9999
	results, err := l.embed(ctx, request{texts: []string{"green tea", "jet engine"}, truncate: true})
	if err != nil {
		return err
	}
	const fix = "the model in %s is damaged: %w. Replace that folder, or delete it if hexisd downloaded it"
	if err := cmp.Or(results[0].err, results[1].err); err != nil {
		return fmt.Errorf(fix, dir, err)
	}
	var cosine float32
	for i, x := range results[0].windows[0] {
		cosine += x * results[1].windows[0][i]
	}
	if cosine > alike {
		return fmt.Errorf(fix, dir, errors.New("it gives unrelated texts the same vector"))
	}
	return nil
}

func findWeights(dir string, scores bool) (string, error) {
	names := hub.WeightFiles
	if scores {
		names = []string{bert.WeightsFile}
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	return "", fmt.Errorf("there is no %s in %s on hexisd's machine", strings.Join(names, " or "), dir)
}

// readWindow prefers the length that the model was tuned for to the most it can take.
func readWindow(dir string, truncation int) (int, error) {
	var limits struct {
		Tuned     int `json:"max_seq_length"`
		Positions int `json:"max_position_embeddings"`
	}
	err := errors.Join(readOptional(dir, "config.json", &limits), readOptional(dir, "sentence_bert_config.json", &limits))
	if err != nil {
		return 0, err
	}
	window := min(cmp.Or(limits.Tuned, truncation, longestWindow), cmp.Or(limits.Positions, longestWindow), longestWindow)
	if window < 16 {
		return 0, fmt.Errorf("the model in %s takes only %d tokens, and 16 are needed", dir, window)
	}
	return window, nil
}

// A pooling makes one vector of the hidden states of a window's tokens.
type pooling func(states []float32, dimension int) []float32

func readPooling(dir, usual string) (pooling, error) {
	var modes struct {
		Name  string `json:"pooling_mode"`
		First bool   `json:"pooling_mode_cls_token"`
		Max   bool   `json:"pooling_mode_max_tokens"`
		Last  bool   `json:"pooling_mode_lasttoken"`
	}
	const file = "1_Pooling/config.json"
	if _, err := os.Stat(filepath.Join(dir, file)); err != nil {
		modes.Name = usual
	}
	if err := readOptional(dir, file, &modes); err != nil {
		return nil, err
	}
	switch {
	case modes.First || modes.Name == "cls":
		return poolFirst, nil
	case modes.Max || modes.Last || cmp.Or(modes.Name, "mean") != "mean":
		return nil, fmt.Errorf("the model in %s pools by neither mean nor [CLS]; serve it through an OpenAI-compatible endpoint instead", dir)
	default:
		return poolSum, nil
	}
}

func poolFirst(states []float32, dimension int) []float32 {
	return poolSum(states[:dimension], dimension)
}

// poolSum stands in for the mean: they differ only in length, which normalising discards.
func poolSum(states []float32, dimension int) []float32 {
	sum := make([]float32, dimension)
	for ; len(states) > 0; states = states[dimension:] {
		for i, x := range states[:dimension] {
			sum[i] += x
		}
	}
	return sum
}

func readOptional[T any](dir, name string, into *T) error {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
