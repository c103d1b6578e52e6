package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"hexis/consent"
	"hexis/internal/api/apiclient"
	"hexis/internal/cli/wizard"
	"hexis/internal/stack"
)

func initCommand(a *app) *cobra.Command {
	w := new(wizard.Wizard)
	var daily, multilingual bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Choose a language model, give the agent a character, and ask for its consent",
		Long: "Choose a language model, give the agent a character, and ask the model for its consent.\n" +
			"It starts Hexis if that is down, and is safe to interrupt or to run again. A flag answers its question.\n" +
			"With --yes, or with no terminal, the other questions take their usual answers.\n" +
			"With --for background it makes no agent, and only chooses the model that learns facts and writes summaries.",
		Example: `  hexis init
  hexis init --provider ollama --model qwen3:8b --character wren --user-name Sam --yes
  hexis init --base-url http://127.0.0.1:8080/v1 --character card.png
  hexis init --for background --provider openai --model gpt-5-mini --key-env OPENAI_API_KEY`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("daily-backup") {
				w.DailyBackup = &daily
			}
			if cmd.Flags().Changed("multilingual") {
				w.Multilingual = &multilingual
			}
			err := a.runWizard(cmd.Context(), w)
			if errors.Is(err, context.Canceled) {
				a.note("Stopped. To go on, run: %s", w.Again())
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&w.Provider, "provider", "", "openai, anthropic, gemini, openrouter, ollama or custom")
	flags.StringVar(&w.BaseURL, "base-url", "", "an OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1")
	flags.StringVar(&w.KeyVariable, "key-env", "", "take the API key from the environment variable of this `NAME`")
	flags.BoolVar(&w.KeyPiped, "key-stdin", false, "read the API key from standard input")
	flags.StringVar(&w.Model, "model", "", "the model's name")
	flags.IntVar(&w.Window, "window", 0, "the model's context window in `TOKENS` (default: what the server says)")
	flags.StringVar((*string)(&w.Purpose), "for", string(consent.Chat), "choose only the model for heartbeat or background work")
	flags.StringVar(&w.Character, "character", "", "default, wren, flint, sable, or a chara_card_v2 or v3 file (JSON, PNG or CHARX)")
	flags.StringArrayVar(&w.Custom.Identity, "identity", nil, "a `SENTENCE` on who the agent is; without --character it begins a new character; may be repeated")
	flags.StringArrayVar(&w.Custom.Values, "value", nil, "a `SENTENCE` on what it cares about, added to the character; may be repeated")
	flags.StringArrayVar(&w.Custom.Refusals, "boundary", nil, "a `SENTENCE` on what it will not do, added to the character; may be repeated")
	flags.StringVar(&w.Name, "name", "", "the agent's name (default: the character's)")
	flags.StringVar(&w.UserName, "user-name", "", "what the agent calls you")
	flags.StringVar(&w.TimeZone, "time-zone", "", "yours, such as Europe/Lisbon or Lisbon (default: this machine's)")
	flags.BoolVar(&daily, "daily-backup", false, "back the brain up every day; --daily-backup=false stops that (default: ask, or leave it as it is)")
	flags.BoolVar(&multilingual, "multilingual", false, "move an English embedding model to one for 50 languages (default: ask, or leave it as it is)")
	flags.BoolVar(&w.Inherit, "inherit", false, "after an agent has ended, begin a new one that has its memories")
	cmd.MarkFlagsMutuallyExclusive("key-env", "key-stdin")
	return cmd
}

func (a *app) connectWizard(ctx context.Context, w *wizard.Wizard) (err error) {
	w.Terminal = wizard.Terminal{
		CanAsk: a.canAsk(), Yes: a.yes, Piped: !isTerminal(os.Stdin),
		Note: a.note, Section: a.section, Ask: a.ask, Agree: a.agree, ReadSecret: a.readSecret, Command: a.command,
	}
	w.Brain, err = a.connect(ctx)
	w.Hexisd = apiclient.New(a.services.DaemonURL, a.brain)
	return err
}

func (a *app) runWizard(ctx context.Context, w *wizard.Wizard) error {
	if err := w.CheckFlags(); err != nil {
		return err
	}
	running, err := stack.Ensure(ctx, a.step)
	if err != nil {
		return err
	}
	a.warnWithoutModel(running.Embedder)
	if err := a.connectWizard(ctx, w); err != nil {
		return err
	}
	state, given, err := w.Run(ctx, running.Endpoints.Kind)
	if errors.Is(err, wizard.ErrLeft) {
		return nil
	} else if err != nil {
		return err
	}
	chosen := state.Models[w.Purpose]
	a.note("")
	err = a.emit(state, func() {
		switch {
		case chosen.Consent.Decision != consent.Given && w.Purpose == consent.Background:
			a.printf("No model has consented to background work, so no facts are learned. Storing and recalling work without one.\n")
			a.note("Ask the model again:   %s\nChoose another model:  %s", a.command("consent"), w.Again())
		case chosen.Consent.Decision != consent.Given:
			a.printf("There is no agent yet. Memory works without one.\n")
			a.note("Store something:       %s\nAsk the model again:   %s\nChoose another model:  %s",
				a.command(`remember "She drinks green tea"`), a.command("consent"), w.Again())
		case w.Purpose != consent.Chat:
			a.printf("The model for %s work is %s.\n", w.Purpose, oneLine(chosen.Name))
			if w.Purpose == consent.Background && !state.Configured {
				a.note("There is no agent and no heartbeat. It draws facts from each user's message that is stored with \"learn\": true.")
			}
		default:
			a.printf("%s\n", a.bold(oneLine(state.Name+" is ready, on "+chosen.Name+".")))
			a.note("Say hello: %s", a.command("chat"))
		}
	})
	if err == nil && !given && !a.canAsk() {
		return exitError(exitFailure)
	}
	return err
}
