package wizard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent/setup"
	"hexis/internal/home/secrets"
	"hexis/internal/llm"
)

const (
	smallestWindow = 1024
	largestWindow  = 100_000_000
	crampedWindow  = 4096
)

// ModelFlags are the answers about the model that the command line gave.
type ModelFlags struct {
	Provider, BaseURL, Model string
	KeyVariable              string
	KeyPiped                 bool
	Window                   int

	modelKept bool // the model is the one that was there, and its settings are to be left alone
}

func (f *ModelFlags) checkModelFlags() error {
	if f.BaseURL != "" {
		f.Provider = cmp.Or(f.Provider, llm.Custom)
		if err := checkBaseURL(f.BaseURL); err != nil {
			return err
		}
	}
	f.Provider = strings.ToLower(f.Provider)
	if _, known := llm.FindProvider(f.Provider); f.Provider != "" && !known {
		return db.Invalid("Choose one of: openai, anthropic, gemini, openrouter, ollama, custom.", "%q is not a provider", f.Provider)
	}
	if f.KeyVariable != "" && secrets.CheckName(f.KeyVariable) != nil {
		return db.Invalid("Give its name, such as OPENAI_API_KEY, and not the key.", "--key-env takes an environment variable")
	}
	if f.KeyVariable != "" && strings.TrimSpace(os.Getenv(f.KeyVariable)) == "" {
		return db.Invalid("Export it, or leave --key-env out.", "the variable that --key-env names is not set")
	}
	if f.Window != 0 {
		return checkWindow(strconv.Itoa(f.Window))
	}
	return nil
}

func checkBaseURL(address string) error {
	if _, err := secrets.Origin(address); err != nil || strings.ContainsAny(address, "?# ") {
		return db.Invalid("Give one such as http://127.0.0.1:8080/v1, with no password or query in it.", "that is not a base URL")
	}
	return nil
}

func checkWindow(text string) error {
	if tokens, err := strconv.Atoi(text); err != nil || tokens < smallestWindow || tokens > largestWindow {
		return db.Invalid(fmt.Sprintf("Give one from %d to %d.", smallestWindow, largestWindow), "the context window must be a number of tokens, not %q", text)
	}
	return nil
}

// settleModel returns a model that has just answered a real call.
func (w *Wizard) settleModel(ctx context.Context) (consent.Model, error) {
	current := w.before.Models[w.Purpose].Model
	if current.Name == "" || w.ModelFlags != (ModelFlags{}) {
		return w.pickModel(ctx, current)
	}
	keep, err := w.Agree(ctx, fmt.Sprintf("Keep %s (%s)?", current.Name, current.Provider))
	if err != nil {
		return consent.Model{}, err
	}
	if keep {
		if _, err = w.probe(ctx, setup.Candidate{Model: current}); err == nil {
			w.modelKept = true
			w.before, err = w.readSetup(ctx) // the probe may have found another window
			return w.before.Models[w.Purpose].Model, err
		}
		if !w.showRecoverable(err) {
			return consent.Model{}, err
		}
	}
	return w.pickModel(ctx, current)
}

// pickModel returns after a failure to the question that can fix it, and offers the last answers again.
func (w *Wizard) pickModel(ctx context.Context, last consent.Model) (consent.Model, error) {
	candidate, err := w.pickEndpoint(ctx, last)
	for err == nil {
		var model consent.Model
		if model, err = w.tryEndpoint(ctx, &candidate); err == nil {
			return model, nil
		}
		if !w.showRecoverable(err) {
			break
		}
		if hasCode(err, llm.ErrBadKey) {
			if err = w.typeKey(ctx, &candidate, "API key (hidden; Enter to go back): "); err != nil || candidate.Key != "" {
				continue
			}
		}
		w.ModelFlags = ModelFlags{}
		candidate, err = w.pickEndpoint(ctx, candidate.Model)
	}
	return consent.Model{}, err
}

func (w *Wizard) pickEndpoint(ctx context.Context, last consent.Model) (c setup.Candidate, err error) {
	provider, err := w.pickProvider(ctx, last)
	if err != nil {
		return c, err
	}
	c.Provider, c.BaseURL = provider.Name, w.BaseURL
	if c.BaseURL == "" && last.Provider == provider.Name {
		c.BaseURL = last.BaseURL
	}
	if w.BaseURL == "" && provider.KeyName == "" {
		if c.Endpoint() == "" && !w.CanAsk {
			return c, db.Invalid("Add --base-url URL.", "a custom provider needs its address")
		}
		if c.BaseURL, err = w.Ask(ctx, "Base URL", c.Endpoint(), checkBaseURL); err != nil {
			return c, err
		}
	}
	if c.BaseURL = strings.TrimRight(c.BaseURL, "/"); c.BaseURL == provider.BaseURL {
		c.BaseURL = ""
	}
	if c.Provider == last.Provider && c.BaseURL == last.BaseURL {
		c.Name, c.KeyName = last.Name, last.KeyName
	}
	err = w.pickKey(ctx, &c, provider)
	return c, err
}

func (w *Wizard) pickProvider(ctx context.Context, last consent.Model) (llm.Provider, error) {
	name := w.Provider
	if !w.CanAsk || w.ModelFlags != (ModelFlags{}) {
		name = cmp.Or(name, last.Provider)
	}
	if provider, ok := llm.FindProvider(name); ok {
		return provider, nil
	}
	if !w.CanAsk {
		return llm.Provider{}, db.Invalid("Run it in a terminal without --yes, or add --provider NAME --model NAME.", "no provider was chosen")
	}
	providers, titles, usual := llm.Providers(), []string{}, -1
	for i, provider := range providers {
		found := provider.KeyName != "" && os.Getenv(provider.KeyName) != ""
		if found {
			provider.Title += " (" + provider.KeyName + " is set)"
		}
		if provider.Name == last.Provider || found && usual < 0 {
			usual = i
		}
		titles = append(titles, provider.Title)
	}
	chosen, err := w.choose(ctx, "Provider", titles, max(usual, 0))
	return providers[max(chosen, 0)], err
}

// pickKey offers only a key that was meant for this very endpoint, and uses none that it found without a yes.
func (w *Wizard) pickKey(ctx context.Context, c *setup.Candidate, provider llm.Provider) error {
	name, err := setup.KeyName(c.Model)
	if err != nil {
		return err
	}
	if w.KeyVariable != "" {
		c.KeyName, c.Key = name, os.Getenv(w.KeyVariable)
		return nil
	}
	if w.KeyPiped {
		return w.requireKey(ctx, c)
	}
	// Only a key that the user has set this brain up with needs no asking.
	inUse, held := c.KeyName != "", false
	c.KeyName = cmp.Or(c.KeyName, name)
	if err := w.Hexisd.Call(ctx, http.MethodPost, "/api/internal/models/has-key", c.Model, &held); err != nil {
		return err
	}
	if held && inUse && !w.CanAsk {
		return nil
	}
	if held {
		if use, err := w.mayUseKey(ctx, c.KeyName, "that hexisd has"); use || err != nil {
			return err
		}
	}
	if key := strings.TrimSpace(os.Getenv(name)); key != "" {
		if use, err := w.mayUseKey(ctx, name, "from your environment"); use || err != nil {
			c.KeyName, c.Key = name, key
			return err
		}
	}
	c.KeyName = ""
	if name != provider.KeyName { // a local server seldom wants one, and says so if it does
		return nil
	}
	if !w.CanAsk {
		return db.Invalid("Add --key-env NAME, or pipe it in with --key-stdin.", "%s needs an API key", provider.Title)
	}
	return w.requireKey(ctx, c)
}

func (w *Wizard) mayUseKey(ctx context.Context, name, where string) (bool, error) {
	key := fmt.Sprintf("the key %s %s", name, where)
	switch {
	case w.CanAsk:
		return w.Agree(ctx, "Use "+key+"?")
	case w.Yes:
		w.Note("Using %s.", key)
		return true, nil
	}
	return false, db.Invalid("Add --yes to use it, or give a key with --key-env NAME or --key-stdin.", "%s is not used without asking", key)
}

func (w *Wizard) requireKey(ctx context.Context, c *setup.Candidate) error {
	for {
		if err := w.typeKey(ctx, c, "API key (hidden): "); err != nil || c.Key != "" {
			return err
		}
		if w.Piped {
			return db.Invalid("Pipe the key in.", "--key-stdin was given, and standard input is empty")
		}
	}
}

func (w *Wizard) typeKey(ctx context.Context, c *setup.Candidate, prompt string) (err error) {
	if c.KeyName, err = setup.KeyName(c.Model); err != nil {
		return err
	}
	c.Key, err = w.ReadSecret(ctx, prompt)
	return err
}

// tryEndpoint asks which of the endpoint's models to use, and calls it.
func (w *Wizard) tryEndpoint(ctx context.Context, c *setup.Candidate) (model consent.Model, err error) {
	if c.Name, err = w.pickModelName(ctx, *c); err != nil {
		return model, err
	}
	w.Model = c.Name // so that a wrong key does not bring the question back
	if model, err = w.probe(ctx, *c); err != nil {
		return model, err
	}
	if c.Key != "" {
		w.Note("  The key is in hexisd's secrets file as %s, and is sent only to this endpoint.", c.KeyName)
	}
	if model.Window = cmp.Or(w.Window, model.Window); model.Window == 0 {
		provider, _ := llm.FindProvider(model.Provider)
		if known := w.before.Models[w.Purpose]; known.Name == model.Name {
			provider.UsualWindow = known.Window
		}
		answer, err := w.Ask(ctx, "The server does not report the model's context window. In tokens", strconv.Itoa(provider.UsualWindow), checkWindow)
		if err != nil {
			return model, err
		}
		if !w.CanAsk {
			w.Note("  The server does not report the model's window, so %s tokens is assumed. --window sets it.", answer)
		}
		model.Window, _ = strconv.Atoi(answer) // checkWindow has read it
	}
	if model.Window < smallestWindow {
		return model, db.Invalid("Start the server with a larger one.", "a window of %d tokens is too small: Hexis needs %d", model.Window, smallestWindow)
	}
	return model, nil
}

func (w *Wizard) pickModelName(ctx context.Context, c setup.Candidate) (string, error) {
	if w.Model != "" || c.Name != "" && !w.CanAsk {
		return cmp.Or(w.Model, c.Name), nil
	}
	w.Note("Listing the models at %s...", c.Endpoint())
	var names []string
	err := w.Hexisd.Call(ctx, http.MethodPost, "/api/internal/models/list", c, &names)
	unlisted := hasCode(err, llm.ErrUnknownModel) || hasCode(err, llm.ErrRejected)
	if err != nil && (!unlisted || !w.showRecoverable(err)) {
		return c.Name, err
	}
	if len(names) == 1 {
		c.Name = names[0]
	}
	switch {
	case len(names) == 0 && err == nil && c.Provider == llm.Ollama:
		return "", db.Invalid("Fetch one with `ollama pull NAME`.", "Ollama has no chat model")
	case !w.CanAsk && c.Name == "":
		return "", db.Invalid(fmt.Sprintf("Add --model NAME. The server offers: %.600s", cmp.Or(strings.Join(names, ", "), "none")), "no model was chosen")
	case !w.CanAsk:
		return c.Name, nil
	case len(names) > 0 && !slices.Contains(names, c.Name):
		c.Name = ""
	}
	return w.search(ctx, "Model", names, c.Name)
}

// probe makes a real call, and says what it showed.
func (w *Wizard) probe(ctx context.Context, c setup.Candidate) (model consent.Model, err error) {
	w.Note("Trying %s...", c.Name)
	if err := w.Hexisd.Call(ctx, http.MethodPost, "/api/internal/models/probe", c, &model); err != nil {
		return model, err
	}
	if model.Window == 0 {
		w.Note("  It answers.")
	} else {
		w.Note("  It answers, and its window is %d tokens.", model.Window)
	}
	if !model.SupportsTools && w.Purpose != consent.Background {
		w.Note("  It cannot call tools. It is still shown its memories, but cannot search or change them itself.")
		if model.WhyNoTools != "" {
			w.Note("  %s.", model.WhyNoTools)
		}
	}
	if model.Provider == llm.Ollama && model.Window <= crampedWindow {
		w.Note("  For more room, restart Ollama with OLLAMA_CONTEXT_LENGTH=16384, and run `%s` again.", w.Again())
	}
	return model, nil
}

// showRecoverable reports whether the user can fix a failure by answering again, and if so shows it.
func (w *Wizard) showRecoverable(err error) bool {
	failure, ok := errors.AsType[*db.Error](err)
	if !ok || !w.CanAsk || failure.Code == db.CodeUnreachable {
		return false
	}
	if strings.Contains(failure.Hint, "hexis init") { // the user is already there
		failure = &db.Error{Message: failure.Message + "."}
	}
	w.Note("  %s", failure)
	return true
}

func hasCode(err error, kind *llm.Error) bool {
	return errors.Is(err, &db.Error{Code: db.Code(kind.Code)})
}
