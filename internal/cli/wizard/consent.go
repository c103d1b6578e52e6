package wizard

import (
	"context"
	"fmt"
	"net/http"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent/setup"
	"hexis/memory"
)

// settleConsent asks until a model consents or the user gives up. A model that works is replaced only by one that has
// consented.
func (w *Wizard) settleConsent(ctx context.Context, model consent.Model) (given bool, err error) {
	working := w.before.Models[w.Purpose]
	giveUp := "Use memory alone, with no agent"
	if working.Consent.Decision == consent.Given {
		giveUp = "Keep " + working.Name
	}
	for {
		if working.Consent.Decision != consent.Given {
			if err := w.adopt(ctx, model); err != nil {
				return false, err
			}
		}
		record, err := w.askConsent(ctx, model)
		switch {
		case err == nil && record.Decision == consent.Given:
			return true, w.adopt(ctx, model)
		case !w.CanAsk || err != nil && !w.showRecoverable(err):
			return false, err
		}

		choice, err := w.choose(ctx, "What now", []string{"Ask again", "Choose another model", giveUp}, 1)
		if choice == 1 && err == nil {
			w.ModelFlags = ModelFlags{}
			model, err = w.pickModel(ctx, model)
		}
		if choice == 2 || err != nil {
			return false, err
		}
	}
}

func (w *Wizard) adopt(ctx context.Context, model consent.Model) error {
	if model == w.before.Models[w.Purpose].Model && w.modelKept {
		return nil
	}
	return w.Hexisd.Call(ctx, http.MethodPut, "/api/internal/models/"+string(w.Purpose), model, nil)
}

// askConsent has hexisd ask the model, unless it has already consented, and shows the answer.
func (w *Wizard) askConsent(ctx context.Context, model consent.Model) (record consent.Record, err error) {
	if record, err = consent.Standing(ctx, w.Brain, model); err != nil {
		return record, err
	}
	if record.Decision == consent.Given {
		w.Note("%s has already consented, and is not asked again.", oneLine(model.Name))
		return record, nil
	}
	w.Note("Telling %s what Hexis will do, and asking for its consent...", model.Name)
	if err := w.Hexisd.Call(ctx, http.MethodPost, "/api/internal/consent", model, &record); err != nil {
		return record, err
	}
	w.Note("  %s", map[consent.Decision]string{
		consent.Given:      fmt.Sprintf("It has consented, and signed as %q.", record.Signature),
		consent.Declined:   "It declined.",
		consent.Abstained:  "It abstained.",
		consent.Unreadable: "Its answer could not be read, so it is not consent.",
	}[record.Decision])
	if record.Reason != "" {
		w.Note("  It said: %.600s", oneLine(record.Reason))
	}
	first, err := setup.FirstMemories(ctx, w.Brain, model)
	if len(first) > 0 {
		w.Note("  It wrote itself these first memories, which every chat may recall:")
		w.listMemories(first)
		w.Note("  Drop one with: %s", w.Command("forget ID"))
	}
	return record, err
}

func (w *Wizard) listMemories(memories []memory.Entry) {
	for _, m := range memories {
		w.Note("    %.8s  %.300s", m.ID, oneLine(m.Content))
	}
}

// AskChosenModels asks each chosen model that has not consented, and returns the state afterwards.
func (w *Wizard) AskChosenModels(ctx context.Context) (state setup.State, err error) {
	if state, err = w.readSetup(ctx); err != nil {
		return state, err
	}
	if len(state.Models) == 0 {
		return state, &db.Error{Code: consent.ErrNoModel.Code, Message: consent.ErrNoModel.Message, Hint: "Choose one with `" + w.Command("init") + "`."}
	}

	asked := map[[3]string]bool{}
	for _, purpose := range setup.Purposes {
		chosen, ok := state.Models[purpose]
		name := [3]string{chosen.Provider, chosen.BaseURL, chosen.Name}
		if !ok || chosen.Consent.Decision == consent.Given || asked[name] {
			continue
		}
		asked[name] = true
		if _, err := w.probe(ctx, setup.Candidate{Model: chosen.Model}); err != nil {
			return state, err
		}
		if state, err = w.readSetup(ctx); err != nil { // for the window that the probe found
			return state, err
		}
		if _, err := w.askConsent(ctx, state.Models[purpose].Model); err != nil {
			return state, err
		}
	}
	return w.readSetup(ctx)
}
