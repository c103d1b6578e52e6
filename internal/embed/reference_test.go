package embed

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/internal/embed/hub"
)

// golden is a line that testdata/golden.py wrote, with Python's libraries.
type golden struct {
	Query  string
	Text   string
	IDs    []int32
	Vector []byte
	Score  float32
}

func readGolden(t *testing.T, name string) (lines []golden) {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var g golden
		require.NoError(t, json.Unmarshal(line, &g))
		lines = append(lines, g)
	}
	require.NotEmpty(t, lines)
	return lines
}

func TestMatchesTheReferenceLibraries(t *testing.T) {
	for _, c := range []struct {
		model  hub.Model
		fetch  func(testing.TB, hub.Model) string
		golden string
	}{
		{hub.Default, embedtest.Fetch, "golden.jsonl"}, // the same weights as the next, in another format
		{hub.Model{Name: hub.FirstModel}, embedtest.Extra, "golden.jsonl"},
		{hub.Multilingual, embedtest.Extra, "golden_multilingual.jsonl"},
		{hub.E5, embedtest.Extra, "golden_e5.jsonl"},
	} {
		t.Run(c.model.Name, func(t *testing.T) {
			dir, lines := c.fetch(t, c.model), readGolden(t, c.golden)
			exact, rounded := openAs(t, dir, modelSpec{loading: loading{Window: 128}}), openModel(t, dir)
			// In one request, so that padding and the order of results are checked too.
			all := request{truncate: true}
			for _, line := range lines {
				all.texts = append(all.texts, line.Text)
			}
			exactResults, roundedResults := mustEmbed(t, exact, all), mustEmbed(t, rounded, all)
			var meanCosine float64
			for i, line := range lines {
				ids := slices.Concat([]int32{exact.tokenizer.Start}, exact.windows(line.Text, 126, true)[0], []int32{exact.tokenizer.End})
				assert.Equal(t, line.IDs, ids, "%q", line.Text)
				want := make([]float32, len(line.Vector)/4)
				_, err := binary.Decode(line.Vector, binary.LittleEndian, want)
				require.NoError(t, err)
				assert.InDeltaSlice(t, want, exactResults[i].windows[0], 1e-5, "%q", line.Text)
				cosine := dot(want, roundedResults[i].windows[0])
				assert.Greater(t, cosine, 0.96, "%q", line.Text)
				meanCosine += cosine / float64(len(lines))
			}
			t.Logf("int8 has a mean cosine of %.4f", meanCosine)
			assert.Greater(t, meanCosine, 0.985)
		})
	}
}

func TestAVectorDoesNotDependOnItsBatch(t *testing.T) {
	m := openModel(t, embedtest.Model(t))
	texts := []string{"Ana keeps bees", "$$$ ### !!!", "Ben plays cello", strings.Repeat("word ", 40)}
	for i, together := range mustEmbed(t, m, request{texts: texts}) {
		assert.Equal(t, mustEmbed(t, m, request{texts: texts[i : i+1]})[0], together)
	}
}

func TestScoresMatchTheReferenceLibraries(t *testing.T) {
	dir, lines := embedtest.Fetch(t, hub.Reranker), readGolden(t, "golden_pairs.jsonl")
	var passages []string
	var want []float32
	for _, line := range lines {
		passages, want = append(passages, line.Text), append(want, line.Score)
	}
	for rounded, tolerance := range map[bool]float64{false: 1e-3, true: 0.5} {
		m := openAs(t, dir, modelSpec{scores: true, loading: loading{Int8: rounded}})
		got, err := m.score(t.Context(), lines[0].Query, passages, 128)
		require.NoError(t, err)
		assert.InDeltaSlice(t, want, got, tolerance)
	}
	_, err := openLocal(embedtest.Model(t), modelSpec{scores: true}, onnxRuntime)
	require.ErrorContains(t, err, "no tensor classifier.weight", "an embedding model is no cross-encoder")
}
