package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"hexis/internal/cli/checkout"
)

func devCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "dev",
		Short: "Rebuild, migrate and restart Hexis whenever its source changes",
		Long: "In a checkout, do as `hexis up --build`, and again at each change. If a build fails, the last one keeps running.\n" +
			"Migrations are applied as they are saved, so set HEXIS_HOME to a home for experiments. Ctrl+C stops watching, and leaves Hexis up.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			source, err := checkout.Find()
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			state, err := source.State()
			for ; err == nil; state, err = source.AwaitChange(ctx, state) {
				if failure := a.buildAndUp(ctx, cmd, source); failure != nil && ctx.Err() == nil {
					a.note("Error: %v", failure)
				}
				a.note("Watching %s for changes. Ctrl+C stops.", source)
			}
			if errors.Is(err, context.Canceled) {
				a.note("No longer watching. `hexis down` stops Hexis.")
				return nil
			}
			return err
		},
	}
}

// buildAndUp leaves the starting to the CLI that it has built, as only that has the new migrations.
func (a *app) buildAndUp(ctx context.Context, cmd *cobra.Command, source checkout.Checkout) error {
	a.step("Building " + string(source))
	if err := source.Build(ctx, os.Stderr); err != nil {
		return err
	}
	args := []string{"up"}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "build" {
			args = append(args, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	up := exec.CommandContext(ctx, source.CLI(), args...)
	up.Stdout, up.Stderr = os.Stdout, os.Stderr
	up.Cancel = func() error { return up.Process.Signal(os.Interrupt) }
	if err := up.Run(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("%s was built, but did not come up: %w", source.CLI(), err))
	}
	return nil
}
