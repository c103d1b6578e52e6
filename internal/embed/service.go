package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"hexis/internal/embed/hub"
	"hexis/internal/home/secrets"
	"hexis/worker"
)

// Config describes a [Service]. Every field is required.
type Config struct {
	Brains  *worker.Brains
	Secrets *secrets.Store
	// Cache is the folder for downloads.
	Cache   string
	Runtime Runtime
	Log     *slog.Logger
}

// Service embeds for every brain on a server, each with its own model.
type Service struct {
	brains  *worker.Brains
	secrets *secrets.Store
	cache   *modelCache

	spaces    sync.Map // spaceKey to knownSpace
	failures  sync.Map // source to the error of its last request, if that failed
	rerankers sync.Map // reranker to modelSpec
	switches  sync.Map // a brain's name to the id of its latest switch_model job
	waking    sync.Map // the sources that wake is calling

	life context.Context // of work that outlasts its caller
	stop context.CancelFunc
}

// New returns a service that loads each model when it is first asked for.
func New(cfg Config) *Service {
	life, stop := context.WithCancel(context.Background())
	return &Service{
		life: life, stop: stop,
		brains:  cfg.Brains,
		secrets: cfg.Secrets,
		cache:   &modelCache{hub: hub.New(cfg.Cache, cfg.Log), runtime: cfg.Runtime, log: cfg.Log, models: map[modelSpec]*cachedModel{}},
	}
}

// Close stops any download and frees the models.
func (s *Service) Close() {
	s.stop()
	s.cache.close()
}

const (
	providerLocal = "local"
	providerOff   = "off"

	roleQuery    = "query"
	roleDocument = "document"
)

// A source is a model and the way to reach it.
type source struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	BaseURL  string `json:"base_url"`
	KeyName  string `json:"api_key_env"`
}

// A recipe is all that the settings say about a space.
type recipe struct {
	source

	QueryPrefix    string `json:"query_prefix"`
	DocumentPrefix string `json:"document_prefix"`
}

// A preset is what a well-known model needs, from hexis.model_preset. A space keeps the one that it was made with.
type preset struct {
	loading

	QueryPrefix    string `json:"query_prefix"`
	DocumentPrefix string `json:"document_prefix"`
}

// A space is a row of hexis.spaces.
type space struct {
	recipe

	ID        int    `json:"id"`
	Dimension int    `json:"dimension"` // 0 until the model has been tried
	Preset    preset `json:"preset"`
}

func (sp space) modelSpec() modelSpec { return modelSpec{name: sp.Model, loading: sp.Preset.loading} }

func (sp space) request(role string, texts []string) request {
	if sp.QueryPrefix == "" && sp.DocumentPrefix == "" {
		sp.QueryPrefix, sp.DocumentPrefix = sp.Preset.QueryPrefix, sp.Preset.DocumentPrefix
	}
	if role == roleQuery {
		return request{texts: texts, prefix: sp.QueryPrefix, truncate: true}
	}
	return request{texts: texts, prefix: sp.DocumentPrefix}
}

func (s *Service) model(from space) (model, error) {
	switch {
	case from.Model == "":
		return nil, errors.New("embedding.model is empty: name a model with `hexis config set embedding.model NAME`")
	case from.Provider == providerLocal:
		return s.cache.get(from.modelSpec()), nil
	case from.BaseURL == "":
		return nil, errors.New("embedding.base_url is empty: name the endpoint with `hexis config set embedding.base_url URL`")
	}
	key, err := s.secrets.Key(from.KeyName, from.BaseURL)
	if err != nil {
		return nil, err
	}
	return newRemote(from.BaseURL, from.Model, key), nil
}

// embed runs the space's model, and remembers for /health whether it worked.
func (s *Service) embed(ctx context.Context, sp space, r request) ([]result, error) {
	m, err := s.model(sp)
	if err != nil {
		return nil, err
	}
	results, err := m.embed(ctx, r)
	if err == nil {
		err = checkDimension(sp, results)
	}
	if err == nil {
		s.failures.Delete(sp.source)
	} else if ctx.Err() == nil && !errors.Is(err, errNotReady) {
		s.failures.Store(sp.source, err)
	}
	if ctx.Err() != nil && !r.background && sp.Provider != providerLocal {
		s.wake(sp)
	}
	return results, err
}

// wake follows up a call that its caller gave up on. Ollama stops loading a model when its client leaves, so if loading takes
// longer than a recall waits, recalls alone would never get their vectors.
func (s *Service) wake(sp space) {
	if _, busy := s.waking.LoadOrStore(sp.source, true); busy {
		return
	}
	go func() {
		defer s.waking.Delete(sp.source)
		if _, err := s.embed(s.life, sp, request{texts: []string{probeText}}); err != nil && s.life.Err() == nil {
			s.cache.log.Warn("the embedding endpoint does not answer", "model", sp.Model, "error", err)
		}
	}()
}

// checkDimension notices an endpoint that serves another model under the old name.
func checkDimension(sp space, results []result) error {
	want := sp.Dimension
	for _, r := range results {
		for _, vector := range r.windows {
			want = cmp.Or(want, len(vector))
			if len(vector) != want {
				return fmt.Errorf("%s now gives %d dimensions, not %d: put that model back, or set embedding.model to the new one's name",
					sp.Model, len(vector), want)
			}
		}
	}
	return nil
}
