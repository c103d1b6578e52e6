package embed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/internal/embed/hub"
)

func cpuSeconds(b *testing.B) float64 {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkLocal embeds texts of 8 to 60 words in the job handler's batches. If
// HEXIS_TEST_PYTHON names a Python with testdata/requirements.txt, each round
// also runs the reference, and the ratios are its time over ours.
func BenchmarkLocal(b *testing.B) {
	m := openModel(b, embedtest.Model(b))
	words := strings.Fields("the ferry left before dawn and Marta repainted her neighbour's boat, which nobody had asked for.")
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 512)
	for i := range texts {
		for range 8 + random.IntN(53) {
			texts[i] += words[random.IntN(len(words))] + " "
		}
	}
	input, err := json.Marshal(texts)
	require.NoError(b, err)

	var wall, cpu, referenceWall, referenceCPU float64
	for b.Loop() {
		began, cpuBefore := time.Now(), cpuSeconds(b)
		for batch := range slices.Chunk(texts, jobsPerBatch) {
			mustEmbed(b, m, request{texts: batch, background: true})
		}
		wall, cpu = wall+time.Since(began).Seconds(), cpu+cpuSeconds(b)-cpuBefore

		if python := os.Getenv("HEXIS_TEST_PYTHON"); python != "" {
			reference := exec.Command(python, "testdata/reference.py", embedtest.Fetch(b, hub.Model{Name: hub.FirstModel}), "32")
			reference.Stdin, reference.Stderr = bytes.NewReader(input), os.Stderr
			output, err := reference.Output()
			require.NoError(b, err)
			var itsWall, itsCPU float64
			_, err = fmt.Sscan(string(output), &itsWall, &itsCPU)
			require.NoError(b, err)
			referenceWall, referenceCPU = referenceWall+itsWall, referenceCPU+itsCPU
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*len(texts))/wall, "texts/s")
	b.ReportMetric(float64(b.N*len(texts))/cpu, "texts/cpu-s")
	if referenceWall > 0 {
		b.ReportMetric(referenceWall/wall, "x-python")
		b.ReportMetric(referenceCPU/cpu, "x-python-cpu")
	}
}

// BenchmarkQuery embeds a short question with the default model, with its weights unrounded, and with 0.1.0's.
func BenchmarkQuery(b *testing.B) {
	for name, m := range map[string]*local{
		"int8":    openModel(b, embedtest.Model(b)),
		"float32": openAs(b, embedtest.Model(b), modelSpec{}),
		"0.1.0":   openAs(b, embedtest.Fetch(b, hub.Model{Name: hub.FirstModel}), modelSpec{}),
	} {
		b.Run(name, func(b *testing.B) {
			cpu := cpuSeconds(b)
			for b.Loop() {
				mustEmbed(b, m, request{texts: []string{"When did Marta repaint her neighbour's boat?"}, truncate: true})
			}
			b.ReportMetric(1000*(cpuSeconds(b)-cpu)/float64(b.N), "cpu-ms/op")
		})
	}
}

// BenchmarkPairs scores 30 pairs of 45 tokens.
func BenchmarkPairs(b *testing.B) {
	m := openAs(b, embedtest.Fetch(b, hub.Reranker), modelSpec{scores: true, loading: loading{Int8: true}})
	passages := slices.Repeat([]string{strings.Repeat("The ferry left before dawn, and Marta took the boat. ", 3)}, 30)
	cpu := cpuSeconds(b)
	for b.Loop() {
		_, err := m.score(b.Context(), "When did the ferry leave?", passages, 128)
		require.NoError(b, err)
	}
	b.ReportMetric(1000*(cpuSeconds(b)-cpu)/float64(b.N), "cpu-ms/op")
}

// BenchmarkLoad builds the default model's graph and loads it.
func BenchmarkLoad(b *testing.B) {
	dir := embedtest.Model(b)
	cpu := cpuSeconds(b)
	for b.Loop() {
		m, err := openLocal(dir, modelSpec{loading: loading{Int8: true}}, onnxRuntime)
		require.NoError(b, err)
		require.NoError(b, m.network.Close())
	}
	b.ReportMetric(1000*(cpuSeconds(b)-cpu)/float64(b.N), "cpu-ms/op")
}
