package hub

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var weights = bytes.Repeat([]byte("weights "), 20_000)

func serveWeights(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
}

func quietly(int64, int64) {}

// newHub serves the model acme/tiny. On the first request for its weights, first answers.
func newHub(t *testing.T, first http.HandlerFunc) (client *Client, ranges chan string) {
	t.Helper()
	ranges = make(chan string, 16)
	var asked atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models/acme/tiny/tree/main", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"path": "tokenizer.json", "size": 2, "oid": "9e26dfeeb6e641a33dae4961196235bdb965b21b"},
			{"path": "model.safetensors", "size": 9, "oid": "unwanted"},
			{"path": "onnx/model.onnx", "size": %d, "oid": "pointer", "lfs": {"oid": "%x"}}]`, len(weights), sha256.Sum256(weights))
	})
	mux.HandleFunc("/api/models/acme/torch/tree/main", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	mux.HandleFunc("/acme/tiny/resolve/main/tokenizer.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	mux.HandleFunc("/acme/tiny/resolve/main/onnx/model.onnx", func(w http.ResponseWriter, r *http.Request) {
		ranges <- r.Header.Get("Range")
		if asked.Swap(true) {
			serveWeights(w, r)
		} else {
			first(w, r)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	return New(filepath.Join(t.TempDir(), "a cache"), slog.New(slog.DiscardHandler)), ranges
}

func requireWhole(t *testing.T, client *Client) {
	t.Helper()
	dir, err := client.Fetch(t.Context(), Model{Name: "acme/tiny"}, quietly)
	require.NoError(t, err)
	got, err := os.ReadFile(filepath.Join(dir, "onnx", "model.onnx"))
	require.NoError(t, err)
	require.True(t, bytes.Equal(weights, got))
}

func TestRacingFetchesDownloadOnce(t *testing.T) {
	client, ranges := newHub(t, serveWeights)
	var racers sync.WaitGroup
	var finished atomic.Int32
	for range 4 {
		racers.Go(func() {
			_, err := client.Fetch(t.Context(), Model{Name: "acme/tiny"}, func(done, total int64) {
				if done == total && total == int64(len(weights)+2) {
					finished.Add(1)
				}
			})
			assert.NoError(t, err)
		})
	}
	racers.Wait()
	requireWhole(t, client)
	assert.Len(t, ranges, 1)
	assert.EqualValues(t, 1, finished.Load())
}

func TestBrokenDownloadNeverLooksComplete(t *testing.T) {
	for name, c := range map[string]struct {
		first         http.HandlerFunc
		says, resumes string
	}{
		"cut off": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s", weights[:1000]) }, "cut off after 1000", "bytes=1000-"},
		"corrupt": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s", bytes.ToUpper(weights)) }, "checksum", ""},
		"refused": {http.NotFound, "404", ""},
		"stalled": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "sent nothing", ""},
	} {
		t.Run(name, func(t *testing.T) {
			client, ranges := newHub(t, c.first)
			if name == "stalled" {
				client.patience = time.Second
			}
			_, err := client.Fetch(t.Context(), Model{Name: "acme/tiny"}, quietly)
			require.ErrorContains(t, err, c.says)
			assert.NoDirExists(t, filepath.Join(client.dir, "acme", "tiny"))

			client.patience = time.Minute
			requireWhole(t, client)
			assert.Equal(t, []string{"", c.resumes}, []string{<-ranges, <-ranges})
		})
	}
}

func TestADamagedModelIsDownloadedAgain(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"cut":     func(path string) error { return os.Truncate(path, 1000) },
		"zeroed":  func(path string) error { return os.WriteFile(path, make([]byte, len(weights)), 0o600) },
		"grown":   func(path string) error { return os.Truncate(path, int64(len(weights)+1)) },
		"deleted": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			client, ranges := newHub(t, serveWeights)
			requireWhole(t, client)
			dir := filepath.Join(client.dir, "acme", "tiny")
			require.NoError(t, damage(filepath.Join(dir, "onnx", "model.onnx")))

			offline := *client
			offline.endpoint += "/gone"
			for range 2 {
				_, err := offline.Fetch(t.Context(), Model{Name: "acme/tiny"}, quietly)
				require.ErrorContains(t, err, "is damaged")
				require.NoDirExists(t, dir)
			}
			requireWhole(t, client)
			requireWhole(t, &offline)
			assert.Len(t, ranges, 2)
		})
	}
}

func TestAModelWithoutChecksumsIsKeptUnlessItIsPinned(t *testing.T) {
	client, _ := newHub(t, serveWeights)
	for _, name := range []string{"acme/copied", FirstModel} {
		require.NoError(t, os.MkdirAll(filepath.Join(client.dir, name), 0o700))
	}
	_, err := client.Fetch(t.Context(), Model{Name: "acme/copied"}, quietly)
	require.NoError(t, err)
	_, err = client.Fetch(t.Context(), Model{Name: FirstModel}, quietly)
	require.ErrorContains(t, err, "is damaged")
}

func TestUnusableNames(t *testing.T) {
	client, _ := newHub(t, serveWeights)
	for name, says := range map[string]string{
		"../up": "neither a hub name", "models/mine/v2": "neither a hub name", "": "neither a hub name",
		"acme/absent": "check the model's name", "acme/torch": "choose a model that has both",
	} {
		_, err := client.Fetch(t.Context(), Model{Name: name}, quietly)
		assert.ErrorContains(t, err, says, name)
	}
}
