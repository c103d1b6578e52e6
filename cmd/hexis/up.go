package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hexis/internal/cli/checkout"
	"hexis/internal/home"
	"hexis/internal/stack"
)

func upCommand(a *app) *cobra.Command {
	var broker, build bool
	command := &cobra.Command{
		Use:   "up",
		Short: "Start Hexis on this machine, with no Docker and no root",
		Long: "Start a private Postgres and hexisd in the background, fetching what they need on first use.\n" +
			"It is safe to repeat, and restarts a hexisd that was rebuilt. With HEXIS_DATABASE_URL set, it starts only hexisd.\n" +
			"HEXIS_HOME holds the data. HEXIS_PG_PORT, HEXIS_HTTP_PORT and HEXIS_AMQP_PORT choose the ports, and are remembered.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if build {
				source, err := checkout.Find()
				if err != nil {
					return err
				}
				return a.buildAndUp(cmd.Context(), cmd, source)
			}
			options := stack.Options{Progress: a.step}
			if cmd.Flags().Changed("broker") {
				options.Broker = &broker
			}
			running, err := stack.Up(cmd.Context(), options)
			if cmd.Context().Err() != nil {
				a.note("Interrupted. `hexis up` carries on from here, and `hexis down` stops what has started.")
				return cmd.Context().Err()
			}
			if err != nil {
				return err
			}
			return a.reportUp(running)
		},
	}
	command.Flags().BoolVar(&broker, "broker", false, "also run RabbitMQ, from now on; --broker=false stops that")
	command.Flags().BoolVar(&build, "build", false, "first build both programs from the checkout that you are in, into its bin/, and start those")
	return command
}

func (a *app) reportUp(running stack.Running) error {
	dir, err := home.Dir()
	if err != nil {
		return err
	}
	endpoints := running.Endpoints.Redacted()
	result := struct {
		home.Endpoints
		Home     string         `json:"home"`
		Embedder stack.Embedder `json:"embedder"`
	}{endpoints, dir, running.Embedder}

	a.warnWithoutModel(running.Embedder)
	if host := os.Getenv("HEXIS_HTTP_HOST"); host != "" && !home.IsLoopback(strings.Trim(host, "[]")) {
		a.note("Warning: HEXIS_HTTP_HOST is %s, and Hexis has no login: whoever can reach its port can read and erase every memory.", host)
	}
	return a.emit(result, func() {
		rows := [][]string{{"  Dashboard", endpoints.HTTPURL}, {"  Postgres", endpoints.DatabaseURL}}
		if endpoints.AMQPURL != "" {
			rows = append(rows, []string{"  RabbitMQ", endpoints.AMQPURL})
		}
		if running.Embedder.State == stack.EmbedderReady {
			rows = append(rows, []string{"  Model", running.Embedder.Model})
		}
		a.printf("%s\n", a.bold("Hexis is up."))
		a.table(nil, append(rows, []string{"  Home", dir}))
		a.note("Try: %s", a.command(`remember "She drinks green tea"`))
	})
}

// warnWithoutModel says how recall is limited while there is no embedding model.
func (a *app) warnWithoutModel(embedder stack.Embedder) {
	const meanwhile = "Until it arrives, memories are stored and recall is by keyword. hexisd keeps trying; `hexis doctor` shows how it goes."
	switch embedder.State {
	case stack.EmbedderReady, stack.EmbedderOff:
	case stack.EmbedderFailed:
		a.note("Warning: there is no embedding model yet: %s\n%s", embedder.Error, meanwhile)
	default:
		a.note("Warning: the embedding model is still %s.\n%s", embedder.State, meanwhile)
	}
}

// step reports progress on something slow.
func (a *app) step(text string) { a.note("%s...", text) }
