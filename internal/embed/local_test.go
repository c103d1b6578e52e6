package embed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/internal/embed/onnx"
	"hexis/internal/testenv"
)

func TestMain(m *testing.M) { testenv.MainWithONNXRuntime(m) }

var onnxRuntime = Runtime{OpenFile: func(path string) (Network, error) { return onnx.Open(path) }, LoadGraph: onnx.LoadGraph}

func openModel(t testing.TB, dir string) *local {
	t.Helper()
	return openAs(t, dir, modelSpec{loading: loading{Int8: true, Window: 128}})
}

func openAs(t testing.TB, dir string, spec modelSpec) *local {
	t.Helper()
	m, err := openLocal(dir, spec, onnxRuntime)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.network.Close()) })
	return m
}

// modelFolder is the default model with some of its files added or replaced.
func modelFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, source := t.TempDir(), embedtest.Model(t)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "1_Pooling"), 0o700))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for _, name := range []string{"model.safetensors", "tokenizer.json", "config.json"} {
		if _, replaced := files[name]; !replaced {
			require.NoError(t, os.Symlink(filepath.Join(source, name), filepath.Join(dir, name)))
		}
	}
	return dir
}

func mustEmbed(t testing.TB, m model, r request) []result {
	t.Helper()
	results, err := m.embed(t.Context(), r)
	require.NoError(t, err)
	require.Len(t, results, len(r.texts))
	return results
}

func TestFolderSetsWindowAndPooling(t *testing.T) {
	mean := openModel(t, modelFolder(t, nil))
	first := openModel(t, modelFolder(t, map[string]string{
		"sentence_bert_config.json": `{"max_seq_length": 32}`,
		"1_Pooling/config.json":     `{"pooling_mode_cls_token": true}`,
	}))
	long := request{texts: []string{strings.Repeat("word ", 52)}}
	assert.Len(t, mustEmbed(t, mean, long)[0].windows, 1)
	assert.Len(t, mustEmbed(t, first, long)[0].windows, 2)

	states, err := mean.network.Run([][]int32{{101, 5572, 102}})
	require.NoError(t, err)
	require.NoError(t, normalize(states[0][:384]))
	assert.InDeltaSlice(t, states[0][:384], mustEmbed(t, first, request{texts: []string{"tea"}})[0].windows[0], 1e-5)

	preset := openAs(t, modelFolder(t, nil), modelSpec{loading: loading{Int8: true, Pooling: "cls"}})
	tea := request{texts: []string{"tea"}}
	assert.Equal(t, mustEmbed(t, first, tea), mustEmbed(t, preset, tea), "a preset says what the folder does not")

	prefixed := mustEmbed(t, first, request{texts: long.texts, prefix: "passage: "})[0].windows[0]
	spelled := mustEmbed(t, first, request{texts: []string{"passage: " + long.texts[0]}, truncate: true})[0].windows[0]
	assert.InDeltaSlice(t, spelled, prefixed, 1e-5)
	_, err = first.embed(t.Context(), request{texts: long.texts, prefix: long.texts[0]})
	require.ErrorContains(t, err, "shorten it")
}

func TestRuinedWeightsAreRefused(t *testing.T) {
	weights, err := os.ReadFile(filepath.Join(embedtest.Model(t), "model.safetensors"))
	require.NoError(t, err)
	clear(weights[9e5:40e6]) // within the table of words, so the file still loads
	dir := modelFolder(t, map[string]string{"model.safetensors": string(weights)})
	require.ErrorContains(t, openModel(t, dir).checkTellsApart(t.Context(), dir), "is damaged")
}

func TestUnusableFolders(t *testing.T) {
	const config = `{"model_type": "bert", "hidden_act": "gelu", "num_attention_heads": 12, "hidden_size": %d, "num_hidden_layers": %d}`
	weights, err := os.ReadFile(filepath.Join(embedtest.Model(t), "model.safetensors"))
	require.NoError(t, err)
	start := weights[:1e6]
	for says, dir := range map[string]string{
		"there is no onnx/model.onnx":        t.TempDir(),
		"neither a BERT WordPiece tokenizer": modelFolder(t, map[string]string{"tokenizer.json": `{"model": {"type": "BPE", "vocab": []}}`}),
		"neither mean nor [CLS]":             modelFolder(t, map[string]string{"1_Pooling/config.json": `{"pooling_mode_max_tokens": true}`}),
		"config.json":                        modelFolder(t, map[string]string{"config.json": `{`}),
		"model.onnx":                         modelFolder(t, map[string]string{"model.onnx": "not a model"}),
		"not a safetensors file":             modelFolder(t, map[string]string{"model.safetensors": "not a model"}),
		"lacks part of":                      modelFolder(t, map[string]string{"model.safetensors": string(start)}),
		`of type "mpnet"`:                    modelFolder(t, map[string]string{"config.json": `{"model_type": "mpnet"}`}),
		"no tensor encoder.layer.6":          modelFolder(t, map[string]string{"config.json": fmt.Sprintf(config, 384, 7)}),
		"does not fit config.json":           modelFolder(t, map[string]string{"config.json": fmt.Sprintf(config, 768, 6)}),
		`"Dense" module`:                     modelFolder(t, map[string]string{"modules.json": `[{"type": "sentence_transformers.models.Dense"}]`}),
	} {
		_, err := openLocal(dir, modelSpec{}, onnxRuntime)
		assert.ErrorContains(t, err, says)
	}
}

// gatedNetwork holds back every run of long rows until it is opened.
type gatedNetwork struct {
	Network
	entered, open chan struct{}
}

func (g gatedNetwork) Run(rows [][]int32) ([][]float32, error) {
	if len(rows[0]) > 20 {
		g.entered <- struct{}{}
		<-g.open
	}
	return g.Network.Run(rows)
}

func TestQueryPassesBackgroundWork(t *testing.T) {
	m := openModel(t, embedtest.Model(t))
	gate := gatedNetwork{m.network, make(chan struct{}, 4096), make(chan struct{})}
	m.network = gate
	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	background.Go(func() {
		_, err := m.embed(ctx, request{texts: []string{strings.Repeat("word ", 200_000)}, background: true})
		assert.ErrorIs(t, err, context.Canceled)
	})
	for <-gate.entered; m.background.TryAcquire(1); {
		m.background.Release(1) // until every lane is taken
	}
	assert.Len(t, mustEmbed(t, m, request{texts: []string{"which colour theme?"}, truncate: true})[0].windows, 1)
	stop()
	close(gate.open)
	background.Wait()
}

func TestWindowsCoverEverything(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		units, size := random.IntN(600), 8+random.IntN(120)
		var breaks []int
		for at := random.IntN(200); at <= units; at += random.IntN(200) {
			breaks = append(breaks, at)
		}
		covered := 0
		for i, s := range cut(units, breaks, size) {
			require.LessOrEqual(t, s.end-s.start, size)
			require.True(t, s.end > covered || units == 0, "each window adds something")
			if i > 0 && !slices.Contains(breaks, covered) {
				require.Equal(t, size/4, covered-s.start, "a cut inside a paragraph overlaps")
			}
			require.LessOrEqual(t, s.start, covered)
			covered = s.end
		}
		require.Equal(t, units, covered)
	}
	assert.Equal(t, []span{{0, 100}, {75, 110}, {110, 120}}, cut(120, []int{110}, 100), "a last paragraph stands alone")
}
