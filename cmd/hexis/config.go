package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/memory"
)

func configCommand(a *app) *cobra.Command {
	list := a.withMemory(a.listSettings)
	cmd := &cobra.Command{
		Use:     "config [PREFIX]",
		Short:   "Show and change the brain's settings",
		Example: "  hexis config recall\n  hexis config set --scope rui search.language portuguese\n  hexis config set --scope alice user.time_zone Asia/Tokyo",
		Args:    cobra.MaximumNArgs(1),
		RunE:    list,
	}
	cmd.AddCommand(&cobra.Command{Use: "list [PREFIX]", Short: "List settings, with what each one does", Args: cobra.MaximumNArgs(1), RunE: list})
	one := &settingCommands{app: a}
	for _, child := range []*cobra.Command{
		{Use: "get KEY", Short: "Print a setting's value", Args: cobra.ExactArgs(1), RunE: a.withMemory(one.get)},
		{Use: "set KEY VALUE", Short: "Change a setting", Args: cobra.ExactArgs(2), RunE: a.withMemory(one.set)},
		{Use: "unset KEY", Aliases: []string{"reset"}, Short: "Restore a setting's default, or make a scope follow the brain", Args: cobra.ExactArgs(1), RunE: a.withMemory(one.set)},
	} {
		child.Flags().StringVarP(&one.scope, "scope", "s", "", "a scope's own value, which only user.time_zone and search.language can have")
		child.PreRunE = func(cmd *cobra.Command, _ []string) error {
			if one.scope == "" && cmd.Flags().Changed("scope") { // an unset variable must not change the whole brain
				return errEmptyScope
			}
			return nil
		}
		cmd.AddCommand(child)
	}
	return cmd
}

// settingCommands read and change one setting.
type settingCommands struct {
	*app

	scope string // empty for the whole brain
}

// read returns a setting. In a scope, its default is the brain's value.
func (a *settingCommands) read(ctx context.Context, client *memory.Client, key string) (memory.Setting, error) {
	setting, err := client.Setting(ctx, key)
	if err == nil && a.scope != "" {
		setting.DefaultValue = setting.Value
		setting.Value, err = client.ScopeConfig(ctx, a.scope, key)
	}
	return setting, err
}

func (a *app) listSettings(ctx context.Context, client *memory.Client, args []string) error {
	settings, err := client.Settings(ctx)
	if err != nil {
		return err
	}
	settings = slices.DeleteFunc(settings, func(s memory.Setting) bool { return len(args) > 0 && !strings.HasPrefix(s.Key, args[0]) })
	if len(settings) == 0 {
		return db.NotFound("`hexis config` lists them all.", "no setting begins with %q", args[0])
	}
	return a.emit(settings, func() {
		for _, setting := range settings {
			value := string(setting.Value)
			if value != string(setting.DefaultValue) {
				value += "  (default " + string(setting.DefaultValue) + ")"
			}
			a.printf("%s = %s\n    %s\n", a.bold(setting.Key), oneLine(value), a.dim(setting.Description))
		}
	})
}

func (a *settingCommands) get(ctx context.Context, client *memory.Client, args []string) error {
	setting, err := a.read(ctx, client, args[0])
	if err != nil {
		return err
	}
	text := string(setting.Value)
	if setting.Type == "text" {
		if err := json.Unmarshal(setting.Value, &text); err != nil {
			return err
		}
	}
	return a.emit(setting, func() { a.printf("%s\n", printable(text)) })
}

// set restores the default when it is given no value.
func (a *settingCommands) set(ctx context.Context, client *memory.Client, args []string) error {
	setting, err := a.read(ctx, client, args[0])
	if err != nil {
		return err
	}
	var value json.RawMessage
	if len(args) == 2 {
		// What is not JSON goes as text, and the brain says which type it wanted.
		if value = []byte(args[1]); setting.Type == "text" || !json.Valid(value) {
			if value, err = json.Marshal(args[1]); err != nil {
				return err
			}
		}
	}
	if a.scope == "" {
		err = client.SetConfig(ctx, setting.Key, value)
	} else {
		err = client.SetScopeConfig(ctx, a.scope, setting.Key, value)
	}
	if err != nil {
		return err
	}
	if setting, err = a.read(ctx, client, setting.Key); err != nil {
		return err
	}
	return a.emit(setting, func() { a.printf("%s = %s\n", setting.Key, oneLine(string(setting.Value))) })
}
