// Package wizard is the dialogue of `hexis init` and `hexis consent`: which questions are asked, which answers are
// accepted, and when a key may be used. hexisd makes the calls to the model, through package setup.
package wizard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent/setup"
	"hexis/internal/api/apiclient"
	"hexis/internal/backup"
	"hexis/internal/home"
	"hexis/memory"
)

// ErrLeft means that the user chose to leave things as they are.
var ErrLeft = errors.New("nothing was changed")

// A Wizard is one run of the dialogue. It stores nothing until the model works and every answer is in.
type Wizard struct {
	Terminal
	ModelFlags
	IdentityFlags

	Purpose      consent.Purpose
	Inherit      bool
	DailyBackup  *bool // nil to ask
	Multilingual *bool // nil to ask

	Hexisd *apiclient.Client
	Brain  db.Querier

	before setup.State
}

// Run sets the agent up. It returns the state afterwards, and whether the chosen model consented.
func (w *Wizard) Run(ctx context.Context, kind home.Kind) (after setup.State, given bool, err error) {
	if w.before, err = w.readSetup(ctx); err != nil {
		return after, false, err
	}
	model, err := w.settleAgent(ctx)
	if err == nil {
		w.Section("Consent")
		given, err = w.settleConsent(ctx, model)
	}
	if err == nil {
		err = w.settleBackups(ctx, kind)
	}
	if err == nil {
		err = w.settleLanguages(ctx)
	}
	if err == nil {
		after, err = w.readSetup(ctx)
	}
	return after, given, err
}

// settleAgent stores the agent's identity, and returns the model that is to be asked for its consent.
func (w *Wizard) settleAgent(ctx context.Context) (model consent.Model, err error) {
	if err := w.offerSuccessor(ctx); err != nil {
		return model, err
	}
	w.Section("Model")
	if model, err = w.settleModel(ctx); err == nil && w.before.Ended {
		err = w.Hexisd.Call(ctx, http.MethodPost, "/api/internal/successor", struct{}{}, nil)
	}
	if err == nil && w.Purpose == consent.Chat {
		err = w.settleIdentity(ctx, model.Window)
	}
	return model, err
}

// Again is the command that starts this dialogue again.
func (w *Wizard) Again() string {
	if w.Purpose == consent.Heartbeat || w.Purpose == consent.Background {
		return w.Command("init --for " + string(w.Purpose))
	}
	return w.Command("init")
}

// CheckFlags finds a mistake before anything is started or asked.
func (w *Wizard) CheckFlags() error {
	if !slices.Contains(setup.Purposes, w.Purpose) {
		return db.Invalid("Choose one of: chat, heartbeat, background.", "--for cannot be %q", w.Purpose)
	}
	if w.Purpose != consent.Chat && w.describesIdentity() {
		return db.Invalid("Run `hexis init` without --for to change those.", "--for chooses a model, and takes no names or character")
	}
	if err := w.checkModelFlags(); err != nil {
		return err
	}
	return w.checkIdentityFlags()
}

// offerSuccessor asks what to do if the agent has ended. It returns nil if setup may go on in this brain.
func (w *Wizard) offerSuccessor(ctx context.Context) error {
	if !w.before.Ended || w.Inherit {
		return nil
	}
	const afresh = "`hexis brain create NAME`, then `hexis --brain NAME init`"
	if !w.CanAsk {
		return &db.Error{Code: db.CodeRefused, Message: w.before.Name + " has ended",
			Hint: "Add --inherit for a new agent that has its memories. For one that starts afresh, run " + afresh + "."}
	}
	w.Note("%s has ended. Its memories are still here. A new agent is asked for its own consent.", w.before.Name)
	choice, err := w.choose(ctx, "What now", []string{"Inherit: a new agent, with these memories", "Afresh: a new agent, in a new brain", "Leave things as they are"}, 2)
	if choice == 0 || err != nil {
		return err
	}
	if choice == 1 {
		w.Note("Run %s.", afresh)
	}
	return ErrLeft
}

// settleBackups turns daily backups on only if the user agrees, because they put copies of the brain on disk.
func (w *Wizard) settleBackups(ctx context.Context, kind home.Kind) error {
	if w.DailyBackup == nil && (!w.CanAsk || w.Purpose != consent.Chat) {
		return nil
	}
	state, err := backup.ReadDailyState(ctx, w.Brain)
	if err != nil {
		return err
	}
	wanted := state.IsOn
	if w.DailyBackup != nil {
		wanted = *w.DailyBackup
	} else if !wanted {
		dir, err := home.Backups(kind)
		if err != nil {
			return err
		}
		w.Section("Backups")
		if wanted, err = w.Agree(ctx, fmt.Sprintf("Back this brain up every day, in %s?", dir)); err != nil {
			return err
		}
	}
	if wanted == state.IsOn {
		return nil
	}
	return memory.New(w.Brain).SetConfig(ctx, "backup.daily", json.RawMessage(strconv.FormatBool(wanted)))
}

func (w *Wizard) readSetup(ctx context.Context) (state setup.State, err error) {
	err = w.Hexisd.Call(ctx, http.MethodGet, "/api/internal/setup", nil, &state)
	return state, err
}
