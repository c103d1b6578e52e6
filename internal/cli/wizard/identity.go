package wizard

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"hexis/db"
	"hexis/internal/agent/character"
	"hexis/internal/agent/setup"
	"hexis/internal/text"
)

const maxNameBytes = 200

// IdentityFlags are the answers about the agent and its user that the command line gave.
type IdentityFlags struct {
	Character                string
	Custom                   character.Character // with no Character or Identity, they add to the character that there is
	Name, UserName, TimeZone string

	flagged *character.Character // Character and Custom, combined
}

func (f *IdentityFlags) describesCharacter() bool {
	return f.Character != "" || len(f.Custom.Identity) > 0
}

func (f *IdentityFlags) describesIdentity() bool {
	return f.describesCharacter() || len(f.Custom.Values)+len(f.Custom.Refusals) > 0 || f.Name+f.UserName+f.TimeZone != ""
}

func (f *IdentityFlags) checkIdentityFlags() error {
	if err := cmp.Or(checkName(f.Name), checkName(f.UserName), checkTimeZone(cmp.Or(f.TimeZone, "UTC"))); err != nil || !f.describesCharacter() {
		return err
	}
	var base character.Character
	if f.Character != "" {
		var err error
		if base, err = findCharacter(f.Character); err != nil {
			return err
		}
	}
	base.Identity = append(base.Identity, f.Custom.Identity...)
	base.Values = append(base.Values, f.Custom.Values...)
	base.Refusals = append(base.Refusals, f.Custom.Refusals...)
	f.flagged = &base
	return nil
}

func checkName(name string) error {
	if len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return db.Invalid("", "a name is one line of text, of at most %d bytes", maxNameBytes)
	}
	return nil
}

func findCharacter(nameOrPath string) (character.Character, error) {
	if strings.EqualFold(nameOrPath, "default") {
		return character.Default(), nil
	}
	for _, preset := range character.Presets() {
		if strings.EqualFold(preset.Name, nameOrPath) {
			return preset, nil
		}
	}
	card, err := character.ReadCard(nameOrPath)
	if errors.Is(err, fs.ErrNotExist) {
		return card, db.Invalid("Give default, wren, flint, sable, or the path of a card.", "there is no character or file named %s", nameOrPath)
	} else if err != nil {
		return card, db.Invalid("Give a chara_card_v2 or v3 file, as JSON, PNG or CHARX.", "%v", err)
	}
	return card, nil
}

func (w *Wizard) settleIdentity(ctx context.Context, window int) error {
	w.Section("Character")
	chosen, err := w.pickCharacter(ctx)
	if err != nil {
		return err
	}
	usual := w.before.Identity
	if chosen != nil {
		usual.Name = cmp.Or(chosen.Name, usual.Name)
		if len(chosen.Unused) > 0 {
			w.Note("  Left out of the card: %s.", strings.Join(chosen.Unused, ", "))
		}
	}
	if !w.before.Configured && usual.TimeZone == "UTC" {
		usual.TimeZone = machineTimeZone()
	}
	identity := setup.Identity{Name: w.Name, UserName: w.UserName, TimeZone: w.TimeZone}
	for _, question := range []struct {
		answer      *string
		text, usual string
		check       func(string) error
	}{
		{&identity.Name, "The agent's name", usual.Name, checkName},
		{&identity.UserName, "Your name", usual.UserName, checkName},
		{&identity.TimeZone, "Your time zone", usual.TimeZone, checkTimeZone},
	} {
		if *question.answer == "" {
			if *question.answer, err = w.Ask(ctx, question.text, question.usual, question.check); err != nil {
				return err
			}
		}
	}
	if chosen != nil {
		identity.Beliefs = chosen.Beliefs(identity.Name, identity.UserName)
		w.warnOfLongCharacter(identity.Beliefs, window)
	}
	if w.flagged == nil {
		identity.Additions = w.Custom.Beliefs(identity.Name, identity.UserName)
	}
	identity.TimeZone = findTimeZone(identity.TimeZone)
	var settled setup.Settled
	if err := w.Hexisd.Call(ctx, http.MethodPut, "/api/internal/identity", identity, &settled); err != nil {
		return err
	}
	if chosen != nil || len(identity.Additions) > 0 {
		w.showSettled(settled)
	}
	return nil
}

func (w *Wizard) showSettled(settled setup.Settled) {
	if len(settled.Archived) > 0 {
		w.Note("These statements of the old character are archived. Bring one back with: %s", w.Command("forget --undo ID"))
		w.listMemories(settled.Archived)
	}
	if len(settled.Boundaries) > 0 {
		w.Note("Boundaries:")
	}
	for i, boundary := range settled.Boundaries {
		w.Note("  %.300s", oneLine(boundary.Content))
		if i+1 == len(settled.Boundaries) || settled.Boundaries[i+1].Enforcement != boundary.Enforcement {
			w.Note("    → %s", boundary.Enforcement)
		}
	}
}

func (w *Wizard) warnOfLongCharacter(beliefs []character.Belief, window int) {
	tokens := 0
	for _, belief := range beliefs {
		tokens += text.Tokens(belief.Content)
	}
	if tokens > window/4 {
		w.Note("Warning: this character takes about %d of the window's %d tokens, so a prompt may hold only part of it.", tokens, window)
	}
}

// pickCharacter returns nil to keep the one that is there.
func (w *Wizard) pickCharacter(ctx context.Context) (*character.Character, error) {
	if w.flagged != nil {
		return w.flagged, nil
	}
	if w.before.Configured {
		if keep, err := w.Agree(ctx, "Keep "+w.before.Name+"'s character?"); keep || err != nil {
			return nil, err
		}
	}
	presets := slices.Insert(character.Presets(), 0, character.Default())
	menu := []string{"Quick defaults: " + presets[0].Summary}
	for _, preset := range presets[1:] {
		menu = append(menu, preset.Name+": "+preset.Summary)
	}
	chosen, err := w.choose(ctx, "Character", append(menu, "Card: a character card, as JSON, PNG or CHARX", "Custom: describe your own"), 0)
	switch {
	case err != nil:
		return nil, err
	case chosen < len(presets):
		return &presets[chosen], nil
	case chosen == len(presets):
		return w.askForCard(ctx)
	}
	return w.askForCustom(ctx)
}

func (w *Wizard) askForCard(ctx context.Context) (*character.Character, error) {
	var card character.Character
	path, err := w.Ask(ctx, "The card's file (Enter to go back)", "", func(path string) (err error) {
		if path != "" {
			card, err = findCharacter(typedPath(path))
		}
		return err
	})
	if path == "" && err == nil {
		return w.pickCharacter(ctx)
	}
	return &card, err
}

// typedPath does what a shell would to a path that was typed, or dragged into the terminal.
func typedPath(path string) string {
	path = strings.ReplaceAll(strings.Trim(path, `'"`), `\ `, " ")
	if dir, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(dir, path[1:])
	}
	return path
}

func (w *Wizard) askForCustom(ctx context.Context) (*character.Character, error) {
	var custom character.Character
	w.Note("Write as the agent, a sentence or two on each line. An empty line moves on.")
	for _, part := range []struct {
		question   string
		statements *[]string
	}{{"Who it is", &custom.Identity}, {"What it values", &custom.Values}, {"What it will not do", &custom.Refusals}} {
		for {
			line, err := w.Ask(ctx, part.question, "", anyAnswer)
			if err != nil {
				return nil, err
			}
			if line == "" {
				break
			}
			*part.statements = append(*part.statements, line)
		}
	}
	return &custom, nil
}
