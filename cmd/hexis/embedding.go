package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/internal/retry"
	"hexis/internal/stack"
	"hexis/memory"
)

const embeddingPoll = 250 * time.Millisecond

type embeddingReport struct {
	memory.EmbeddingStatus

	Embedder stack.Embedder `json:"embedder"`
}

func embeddingCommand(a *app) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "embedding",
		Short: "Show or change the model that gives memories their vectors",
		Args:  cobra.NoArgs,
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, _ []string) error {
			report, err := a.followEmbedding(ctx, client, wait)
			if err != nil {
				return err
			}
			return a.emit(report, func() { a.table(nil, describeEmbedding(report.EmbeddingStatus, report.Embedder)) })
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until every memory has its vectors")
	cmd.AddCommand(embeddingUseCommand(a))
	return cmd
}

func embeddingUseCommand(a *app) *cobra.Command {
	var baseURL, keyName, queryPrefix, documentPrefix string
	cmd := &cobra.Command{
		Use:   "use MODEL",
		Short: "Move the brain to another model, while recall goes on",
		Long: `Embed every memory with another model, and then move recall to it. The old model answers until then.
MODEL is a hub name or a folder, or with --base-url the endpoint's name for it. Ctrl+C stops only the progress display.`,
		Example: `  hexis embedding use nomic-embed-text --base-url http://127.0.0.1:11434/v1
  hexis embedding use sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`,
		Args: cobra.ExactArgs(1),
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, args []string) (err error) {
			provider, model := "local", args[0]
			if strings.TrimSpace(model) == "" {
				return db.Invalid("Give a hub name, a folder, or with --base-url the endpoint's name for it.", "the model's name is empty")
			}
			if baseURL != "" {
				provider = "openai"
			} else if info, statErr := os.Stat(model); statErr == nil && info.IsDir() || strings.HasPrefix(model, ".") {
				if model, err = filepath.Abs(model); err != nil {
					return err
				}
			}
			return a.useEmbedding(ctx, client, map[string]string{
				"provider": provider, "model": model, "base_url": baseURL, "api_key_env": keyName,
				"query_prefix": queryPrefix, "document_prefix": documentPrefix,
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&baseURL, "base-url", "", "an OpenAI-compatible endpoint that serves the model")
	flags.StringVar(&keyName, "api-key-env", "", "the name of the endpoint's key, in hexisd's environment or from \"hexis key set\"")
	flags.StringVar(&queryPrefix, "query-prefix", "", "what the model wants before a query, if it is not a well-known one")
	flags.StringVar(&documentPrefix, "document-prefix", "", "what the model wants before a memory, if it is not a well-known one")
	return cmd
}

// useEmbedding changes the settings embedding.*, and puts them back if the model never gets as far as its first memory.
func (a *app) useEmbedding(ctx context.Context, client *memory.Client, choice map[string]string) error {
	if _, err := a.embedderState(ctx); err != nil {
		return err
	}
	wanted, before := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for name, value := range choice {
		key := "embedding." + name
		setting, err := client.Setting(ctx, key)
		if err != nil {
			return err
		}
		before[key] = setting.Value
		wanted[key], _ = json.Marshal(value) //nolint:errchkjson // a string always encodes
	}
	if err := client.SetConfigs(ctx, wanted); err != nil {
		return err
	}
	report, err := a.followEmbedding(ctx, client, true)
	switch {
	case errors.Is(err, context.Canceled):
		a.note("The change goes on in the background. Follow it with `%s`.", a.command("embedding --wait"))
		return err
	case errors.Is(err, db.ErrEmbedder) && report.NextEmbedded == 0:
		if err := client.SetConfigs(ctx, before); err != nil {
			return err
		}
		return &db.Error{Code: db.CodeEmbedder, Message: fmt.Sprintf("cannot use %s: %s", choice["model"], report.Embedder.Error),
			Hint: fmt.Sprintf("Nothing was changed, and recall still uses %s.", report.Model)}
	case err != nil:
		return err
	}
	return a.emit(report, func() { a.table(nil, describeEmbedding(report.EmbeddingStatus, report.Embedder)) })
}

func (a *app) embedderState(ctx context.Context) (stack.Embedder, error) {
	health, err := a.daemonHealth(ctx)
	return health.Embedder, err
}

func (a *app) daemonHealth(ctx context.Context) (stack.Health, error) {
	health, err := stack.CheckDaemonFor(ctx, a.services.DaemonURL, a.brain)
	if err != nil && ctx.Err() == nil {
		return health, &db.Error{Code: db.CodeUnreachable, Message: "hexisd does not answer: " + err.Error(), Hint: "See `hexis doctor`."}
	}
	return health, err
}

// followEmbedding returns the state now, or with wait, once nothing is left to embed or the model fails.
func (a *app) followEmbedding(ctx context.Context, client *memory.Client, wait bool) (report embeddingReport, err error) {
	line := a.newProgressLine()
	defer line.clear()
	for {
		started := time.Now()
		if report.Embedder, err = a.embedderState(ctx); err != nil {
			return report, err
		}
		if report.EmbeddingStatus, err = client.EmbeddingStatus(ctx); err != nil {
			return report, err
		}
		switch state := report.Embedder.State; {
		case !wait, state == stack.EmbedderOff:
			return report, nil
		case state == stack.EmbedderFailed:
			return report, &db.Error{Code: db.CodeEmbedder, Message: report.Embedder.Error,
				Hint: fmt.Sprintf("hexisd keeps trying. Follow it with `%s`.", a.command("embedding --wait"))}
		case state != stack.EmbedderReady:
			line.show(report.Embedder.Step())
		case report.NextModel != "":
			line.show(describeSwitch(report.EmbeddingStatus))
		case report.Pending > 0:
			line.show(fmt.Sprintf("%d embedded, %d pending", report.Embedded, report.Pending))
		default:
			return report, nil
		}
		if !retry.Sleep(ctx, max(embeddingPoll, 10*time.Since(started))) { // counting a large brain's vectors takes time from the work
			return report, ctx.Err()
		}
	}
}

func describeEmbedding(status memory.EmbeddingStatus, embedder stack.Embedder) [][]string {
	vectors := fmt.Sprintf("%d embedded, %d pending", status.Embedded, status.Pending)
	if status.Failed > 0 {
		vectors += fmt.Sprintf(", %d failed", status.Failed)
	}
	var trouble string
	if embedder.State != "" && embedder.State != stack.EmbedderReady {
		trouble = " (" + embedder.State + ") " + embedder.Error
	}
	model := fmt.Sprintf("%s, %d dimensions", status.Model, status.Dimension)
	if status.NextModel == "" {
		return [][]string{{"Embedder", model + trouble}, {"Vectors", vectors}}
	}
	return [][]string{{"Embedder", model}, {"Vectors", vectors}, {"Next model", describeSwitch(status) + trouble}}
}

func describeSwitch(status memory.EmbeddingStatus) string {
	return fmt.Sprintf("%s has embedded %d of %d", status.NextModel, status.NextEmbedded, status.Embedded+status.Pending)
}
