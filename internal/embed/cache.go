package embed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"hexis/internal/embed/hub"
	"hexis/internal/retry"
)

const (
	firstRetry, lastRetry = time.Second, time.Minute
	trimAfter             = 3 * time.Second
	unloadAfter           = time.Hour
)

var (
	errNotReady    = errors.New("the model is not ready")
	errStopped     = errors.New("it was unloaded, or hexisd is stopping")
	errDownloading = errors.New("still downloading")
)

// A modelCache holds the local models that brains have asked for. Each has a
// goroutine that downloads it, loads it and, in the end, frees it.
type modelCache struct {
	hub     *hub.Client
	runtime Runtime
	log     *slog.Logger

	lock    sync.Mutex
	models  map[modelSpec]*cachedModel
	latest  *cachedModel // of the embedding models
	closed  bool
	keepers sync.WaitGroup
}

// cachedModel is a local model at any stage of its life.
type cachedModel struct {
	stop  context.CancelFunc
	used  chan struct{}
	retry chan struct{}

	lock    sync.Mutex
	status  Status
	changed chan struct{} // closed and replaced when the state changes

	inUse sync.RWMutex
	model *local
}

// get returns the named model, and starts to fetch it if it is new.
func (s *modelCache) get(spec modelSpec) *cachedModel {
	s.lock.Lock()
	defer s.lock.Unlock()
	m := s.models[spec]
	if m == nil {
		ctx, stop := context.WithCancel(context.Background())
		m = &cachedModel{stop: stop, used: make(chan struct{}, 1), retry: make(chan struct{}, 1), changed: make(chan struct{})}
		m.status = Status{State: Loading, Model: spec.name}
		if s.closed {
			m.set(Failed, errStopped)
			return m
		}
		s.models[spec] = m
		s.keepers.Go(func() { s.keep(ctx, spec, m) })
	}
	if !spec.scores {
		s.latest = m
	}
	return m
}

func (s *modelCache) close() {
	s.lock.Lock()
	s.closed = true
	for _, m := range s.models {
		m.stop()
	}
	s.lock.Unlock()
	s.keepers.Wait()
}

// keep retries until the model loads, trims memory when work pauses, and ends once the model is long unused.
func (s *modelCache) keep(ctx context.Context, spec modelSpec, m *cachedModel) {
	defer s.unload(spec, m)
	again, trim, unused := time.NewTimer(0), time.NewTimer(trimAfter), time.NewTimer(unloadAfter)
	wait, logged := time.Duration(0), ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-again.C:
			if err := s.prepare(ctx, spec, m); err != nil && ctx.Err() == nil {
				m.set(Failed, err)
				if err.Error() != logged {
					logged = err.Error()
					s.log.Warn("a model is not available; trying again in the background", "model", spec.name, "error", err)
				}
				wait = retry.Backoff(wait, firstRetry, lastRetry)
				again.Reset(wait)
			}
			trim.Reset(trimAfter)
		case <-m.retry:
			if m.model == nil {
				again.Reset(0)
			}
		case <-m.used:
			trim.Reset(trimAfter)
			unused.Reset(unloadAfter)
		case <-trim.C:
			if m.model != nil {
				m.model.network.Trim()
				debug.FreeOSMemory()
			}
		case <-unused.C:
			if s.release(spec, m) {
				return
			}
			unused.Reset(unloadAfter)
		}
	}
}

func (s *modelCache) prepare(ctx context.Context, spec modelSpec, m *cachedModel) (err error) {
	dir := spec.name
	if !filepath.IsAbs(dir) {
		if dir, err = s.hub.Fetch(ctx, hub.Model{Name: spec.name, Revision: spec.Revision, Safetensors: spec.scores}, m.progress); err != nil {
			return err
		}
		m.set(Loading, nil)
	}
	loaded, err := openLocal(dir, spec, s.runtime)
	if err != nil {
		return err
	}
	if !spec.scores {
		if err := loaded.checkTellsApart(ctx, dir); err != nil {
			return errors.Join(err, loaded.network.Close())
		}
	}
	m.inUse.Lock()
	m.model = loaded
	m.inUse.Unlock()
	m.set(Ready, nil)
	s.log.Info("a model is ready", "model", spec.name, "window", loaded.window)
	return nil
}

// release drops an unused model from the cache. It keeps the one that was last asked for, unless that never loaded,
// because its name may be mistyped.
func (s *modelCache) release(spec modelSpec, m *cachedModel) bool {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.latest == m && (m.model != nil || spec.name == hub.DefaultModel || spec.name == hub.FirstModel) {
		return false
	}
	delete(s.models, spec)
	return true
}

func (s *modelCache) unload(spec modelSpec, m *cachedModel) {
	m.stop()
	m.set(Failed, errStopped)
	m.inUse.Lock()
	defer m.inUse.Unlock()
	if m.model == nil {
		return
	}
	if err := m.model.network.Close(); err != nil {
		s.log.Warn("a model could not be freed", "model", spec.name, "error", err)
	}
	m.model.network.Trim()
	m.model = nil
}

func (m *cachedModel) set(state State, err error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.setLocked(state, err)
}

// tryAgain forgets a failure, and has the model's keeper try at once.
func (m *cachedModel) tryAgain() {
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.status.State == Failed && m.status.Error != errStopped.Error() {
		m.setLocked(Loading, nil)
		signal(m.retry)
	}
}

func (m *cachedModel) setLocked(state State, err error) {
	m.status.State, m.status.Error = state, ""
	if err != nil {
		m.status.Error = err.Error()
	}
	close(m.changed)
	m.changed = make(chan struct{})
}

// progress keeps showing a failure until a retry is receiving bytes.
func (m *cachedModel) progress(done, total int64) {
	if status, _ := m.watch(); status.State == Loading || (status.State == Failed && total > 0) {
		m.set(Downloading, nil)
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	m.status.DownloadedBytes, m.status.TotalBytes = done, total
}

func (m *cachedModel) watch() (Status, <-chan struct{}) {
	m.lock.Lock()
	defer m.lock.Unlock()
	return m.status, m.changed
}

func (m *cachedModel) embed(ctx context.Context, r request) (results []result, err error) {
	err = m.use(ctx, func(l *local) (err error) {
		results, err = l.embed(ctx, r)
		return err
	})
	return results, err
}

// use waits for a model that is loading, which takes a moment, but never for a download.
func (m *cachedModel) use(ctx context.Context, work func(*local) error) error {
	defer signal(m.used)
	status, changed := m.watch()
	for ; status.State == Loading; status, changed = m.watch() {
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("%w: %s is still loading: %w", errNotReady, status.Model, ctx.Err())
		}
	}
	m.inUse.RLock()
	defer m.inUse.RUnlock()
	switch {
	case m.model != nil:
		return work(m.model)
	case status.State == Downloading && status.TotalBytes == 0:
		return fmt.Errorf("%w: %s is %w", errNotReady, status.Model, errDownloading)
	case status.State == Downloading:
		return fmt.Errorf("%w: %s is %w (%d of %d MB)", errNotReady, status.Model, errDownloading, status.DownloadedBytes/1e6, status.TotalBytes/1e6)
	default:
		return fmt.Errorf("%w: %s", errNotReady, status.Error)
	}
}

func signal(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}
