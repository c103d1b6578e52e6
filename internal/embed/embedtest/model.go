// Package embedtest gives tests the real models, and a fake
// OpenAI-compatible endpoint.
package embedtest

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"testing"

	"hexis/internal/embed/hub"
	"hexis/internal/home"
	"hexis/internal/testenv"
	"hexis/internal/transport"
)

// fetched holds each model's one download, so that a process checks its files once.
var fetched sync.Map

// Model returns the default model's folder in the shared cache. It calls [testenv.NoModel] if the download fails.
func Model(t testing.TB) string {
	t.Helper()
	return Fetch(t, hub.Default)
}

// Extra is [Fetch] for a model that a plain `make test` does not download.
func Extra(t testing.TB, model hub.Model) string {
	t.Helper()
	if os.Getenv("HEXIS_TEST_DOWNLOADS") == "" {
		t.Skipf("downloads %s: set HEXIS_TEST_DOWNLOADS=1", model.Name)
	}
	return Fetch(t, model)
}

// Fetch is [Model] for any model on the hub.
func Fetch(t testing.TB, model hub.Model) string {
	t.Helper()
	fetch, _ := fetched.LoadOrStore(model, sync.OnceValues(func() (string, error) {
		cache, err := home.Cache()
		if err != nil {
			return "", err
		}
		// A connection left open would count as a leaked goroutine.
		defer (&http.Client{Transport: transport.Outside}).CloseIdleConnections()
		return hub.New(cache, slog.Default()).Fetch(context.Background(), model, func(int64, int64) {})
	}))
	dir, err := fetch.(func() (string, error))()
	if err != nil {
		testenv.NoModel(t, err.Error())
	}
	return dir
}
