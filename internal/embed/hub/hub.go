// Package hub downloads models from a Hugging Face hub.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"hexis/internal/home"
	"hexis/internal/transport"
)

// The models that brains begin with.
const (
	// DefaultModel is the model of a new brain.
	DefaultModel = "sentence-transformers/all-MiniLM-L6-v2"
	// FirstModel is that of a brain made by 0.1.0.
	FirstModel = "Xenova/all-MiniLM-L6-v2"
)

// Model says what to download.
type Model struct {
	Name string
	// Revision is a commit, or empty for whatever is the latest when it is first downloaded.
	Revision string
	// Safetensors passes over any ONNX weights.
	Safetensors bool
}

// folder is the model's place in the cache.
func (m Model) folder() string {
	if m.Revision == "" {
		return m.Name
	}
	return m.Name + "@" + m.Revision
}

// Models are public, and other accounts may need the cache around them.
const folderMode, fileMode = 0o755, 0o644

const safetensorsFile = "model.safetensors"

// WeightFiles are the places in a model's folder where its weights may be, best first.
var WeightFiles = []string{"onnx/model.onnx", "model.onnx", safetensorsFile}

var (
	configFiles = []string{"tokenizer.json", "config.json", "sentence_bert_config.json", "1_Pooling/config.json", "modules.json"}
	validName   = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*(@[0-9a-f]{40})?$`)
)

// manifest says what to download and how to check it.
type manifest struct {
	Revision string `json:"revision"`
	Files    []file `json:"files"`
}

type file struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	Sum  string `json:"sum"` // SHA-256, or the Git blob id by which the hub lists small files
}

// Client downloads into a cache that several processes may share.
type Client struct {
	endpoint string
	dir      string
	patience time.Duration // how long a transfer may stay silent
	log      *slog.Logger
}

// New returns a client of huggingface.co, or of HF_ENDPOINT if that is set.
func New(cache string, log *slog.Logger) *Client {
	return &Client{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		dir:      filepath.Join(cache, "models"),
		patience: time.Minute,
		log:      log,
	}
}

// Fetch returns the model's folder, downloading it first if need be. The folder appears only once all its files have passed
// their checksums. They are checked again on each call, and a damaged one is downloaded again. Progress is called only during
// a download; total is 0 until it is known.
func (c *Client) Fetch(ctx context.Context, wanted Model, progress func(done, total int64)) (_ string, err error) {
	name := wanted.folder()
	if !validName.MatchString(name) || strings.Contains(wanted.Name, "@") {
		return "", fmt.Errorf("%q is neither a hub name like %s nor the absolute path of a folder", wanted.Name, DefaultModel)
	}
	owner, model, _ := strings.Cut(name, "/")
	dir := filepath.Join(c.dir, owner, model)
	if exists(dir) {
		if damaged, err := damagedFiles(name, dir); err != nil || len(damaged) == 0 {
			return dir, err
		}
	}
	progress(0, 0)
	staging := filepath.Join(c.dir, owner, "."+model+".partial")
	if err := os.MkdirAll(filepath.Dir(dir), folderMode); err != nil {
		return "", fmt.Errorf("make the model cache: %w", err)
	}
	lock, err := home.Lock(ctx, staging, func() {})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if exists(dir) {
		if withdrawn, err := c.withdrawIfDamaged(name, dir, staging); err != nil || !withdrawn {
			return dir, err
		}
	}
	repairing := exists(filepath.Join(staging, manifestFile))
	if err := c.downloadAll(ctx, wanted, staging, progress); err != nil && repairing {
		return "", fmt.Errorf("the cached copy of %s is damaged, and could not be downloaded again (to start afresh, delete %s): %w", wanted.Name, staging, err)
	} else if err != nil {
		return "", fmt.Errorf("download %s: %w", wanted.Name, err)
	}
	return dir, os.Rename(staging, dir)
}

func (c *Client) downloadAll(ctx context.Context, model Model, staging string, progress func(done, total int64)) error {
	// A repair keeps to the recorded checksums, as the brain's vectors came from those files and the hub's may have changed.
	wanted, err := knownManifest(model.folder(), staging)
	if err == nil && len(wanted.Files) == 0 {
		wanted, err = c.listedManifest(ctx, model)
	}
	if err != nil {
		return err
	}
	var done, total int64
	for _, f := range wanted.Files {
		total += f.Size
	}
	for _, f := range wanted.Files {
		url := strings.Join([]string{c.endpoint, model.Name, "resolve", wanted.Revision, f.Path}, "/")
		err := c.download(ctx, url, filepath.Join(staging, f.Path), f, func(have int64) { progress(done+have, total) })
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
		done += f.Size
	}
	return wanted.save(staging)
}

func (c *Client) listedManifest(ctx context.Context, model Model) (manifest, error) {
	wanted := manifest{Revision: cmp.Or(model.Revision, "main")}
	listed, err := c.list(ctx, model.Name, wanted.Revision)
	if err != nil {
		return manifest{}, err
	}
	choices := WeightFiles
	if model.Safetensors {
		choices = []string{safetensorsFile}
	}
	weights := slices.IndexFunc(choices, func(path string) bool { return listed[path].Sum != "" })
	if weights < 0 || listed["tokenizer.json"].Sum == "" {
		return manifest{}, fmt.Errorf("it has no tokenizer.json, or no %s: choose a model that has both", strings.Join(choices, " or "))
	}
	for _, path := range slices.Concat(configFiles, []string{choices[weights], choices[weights] + "_data"}) {
		if f, ok := listed[path]; ok {
			wanted.Files = append(wanted.Files, f)
		}
	}
	return wanted, nil
}

func (c *Client) list(ctx context.Context, name, revision string) (map[string]file, error) {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	response, err := get(ctx, c.endpoint+"/api/models/"+name+"/tree/"+revision+"?recursive=true", 0)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var entries []struct {
		Path string `json:"path"`
		Size int64  `json:"size"`
		OID  string `json:"oid"`
		LFS  struct {
			OID string `json:"oid"`
		} `json:"lfs"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 16<<20)).Decode(&entries); err != nil {
		return nil, fmt.Errorf("read the hub's list of files: %w", err)
	}
	listed := make(map[string]file, len(entries))
	for _, entry := range entries {
		listed[entry.Path] = file{Path: entry.Path, Size: entry.Size, Sum: cmp.Or(entry.LFS.OID, entry.OID)}
	}
	return listed, nil
}

func get(ctx context.Context, url string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := (&http.Client{Transport: transport.Outside}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		return nil, errors.Join(
			fmt.Errorf("%s answered %s: check the model's name, and that it is public", request.URL.Host, response.Status),
			response.Body.Close())
	}
	return response, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
