package wizard

import (
	"context"
	"encoding/json"
	"strconv"

	"hexis/consent"
	"hexis/memory"
)

// settleLanguages offers the multilingual embedding model in place of an English one. It leaves any other model alone.
func (w *Wizard) settleLanguages(ctx context.Context) error {
	wanted := w.Multilingual != nil && *w.Multilingual
	if !wanted && (w.Multilingual != nil || !w.CanAsk || w.Purpose != consent.Chat) {
		return nil
	}
	client := memory.New(w.Brain)
	found, err := client.CheckLanguages(ctx)
	if err != nil {
		return err
	}
	use := w.Command("embedding use " + memory.MultilingualModel)
	if !found.IsEnglishModel {
		if wanted {
			w.Note("The embedding model stays, as it is not known to be for English only. To change it, run: %s", use)
		}
		return nil
	}
	w.Section("Languages")
	if !wanted {
		choice, err := w.choose(ctx, "Languages of your memories", []string{"English only", "Others too: fetches an embedding model for 50 languages, of 480 MB"}, 0)
		if choice == 0 || err != nil {
			return err
		}
	}
	settings := map[string]json.RawMessage{"embedding.model": json.RawMessage(strconv.Quote(memory.MultilingualModel))}
	for _, name := range []string{"provider", "base_url", "api_key_env", "query_prefix", "document_prefix"} {
		settings["embedding."+name] = json.RawMessage("null")
	}
	if err := client.SetConfigs(ctx, settings); err != nil {
		return err
	}
	w.Note("Hexis is moving to %s in the background. Follow it with: %s", memory.MultilingualModel, w.Command("embedding --wait"))
	return nil
}
