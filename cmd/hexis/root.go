package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/internal/home"
	"hexis/internal/version"
	"hexis/memory"
)

const summary = "A lasting memory and self for any language model, held in Postgres"

type commandList []func(*app) *cobra.Command

// commands lists every command, under its heading in `hexis help`. Each is in a file of its own name, its opposite's, or hidden.go.
var commands = []struct {
	heading string
	list    commandList
}{
	{"Run Hexis:", commandList{upCommand, downCommand, statusCommand, doctorCommand, logsCommand, demoCommand, devCommand, superviseCommand, serveDBCommand}},
	{"Memory:", commandList{
		rememberCommand, recallCommand, profileCommand, timelineCommand, reviseCommand, supersedeCommand, unsupersedeCommand, forgetCommand,
		ingestCommand, mapCommand, scopesCommand, threadsCommand, sqlCommand, mcpCommand, hookCommand,
	}},
	{"The agent:", commandList{
		initCommand, consentCommand, chatCommand, heartbeatCommand, goalsCommand, remindersCommand, inboxCommand,
		channelsCommand, toolsCommand, skillsCommand, usageCommand,
	}},
	{manageHeading, commandList{
		brainCommand, configCommand, keyCommand, embeddingCommand, jobsCommand, dsnCommand, backupCommand, restoreCommand, exportCommand, importCommand,
		resetCommand, migrateCommand, upgradeCommand, versionCommand, completionCommand, describeCommand,
	}},
}

const manageHeading = "Manage:"

// app is what every command shares: the global flags, the terminal, and a
// connection that is opened on first use.
type app struct {
	*console

	brain    string // empty for the default brain
	started  bool   // the command line was understood
	pool     *pgxpool.Pool
	found    home.Endpoints              // known once the pool is open
	services memory.Services             // likewise
	zone     *time.Location              // that of the command's scope, which withMemory reads
	files    struct{ dir, brain string } // hexisd's home and the brain's name there, which openDaemonFiles finds
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableTraverseRunHooks = true // so that a command's own PersistentPreRunE does not replace the root's
	root := &cobra.Command{
		Use:               "hexis",
		Short:             summary,
		Long:              summary + ".\n\n" + exitCodes,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Example:           "  hexis up\n  hexis remember \"She drinks green tea\"\n  hexis recall \"what does she drink?\"",
		Version:           version.Number,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRun:  func(*cobra.Command, []string) { a.started = true },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, err.Error()) })
	flags := root.PersistentFlags()
	flags.StringVar(&a.brain, "brain", os.Getenv("HEXIS_BRAIN"), "the `NAME` of the brain to use, instead of the default (or set HEXIS_BRAIN)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.BoolVarP(&a.yes, "yes", "y", false, "answer yes to a confirmation")

	for _, group := range commands {
		root.AddGroup(&cobra.Group{ID: group.heading, Title: group.heading})
		for _, build := range group.list {
			command := build(a)
			command.GroupID = group.heading
			explainArguments(command)
			root.AddCommand(command)
		}
	}
	root.SetHelpCommand(helpCommand())
	a.addCompletions(root)
	return root
}

// nothingOrList is for a command that lists by itself, where people type "list" out of habit.
func nothingOrList(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && args[0] == "list" {
		return nil
	}
	return cobra.NoArgs(cmd, args)
}

// explainArguments makes wrong arguments print the command's usage line, or its subcommands.
func explainArguments(command *cobra.Command) {
	if check := command.Args; check != nil {
		command.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return argumentError(cmd, args, err)
			}
			return nil
		}
	}
	for _, child := range command.Commands() {
		explainArguments(child)
	}
}

func argumentError(cmd *cobra.Command, args []string, err error) error {
	if children := subcommands(cmd); len(children) > 0 && len(args) > 0 {
		return db.Invalid(fmt.Sprintf("It has: %s. See `%s --help`.", strings.Join(children, ", "), cmd.CommandPath()),
			"`%s` has no command %q", cmd.CommandPath(), args[0])
	}
	// Cobra's own counts read "accepts 1 arg(s), received 0".
	if strings.Contains(err.Error(), " arg(s)") {
		return usageError(cmd, fmt.Sprintf("wrong number of arguments for `%s` (%d given)", cmd.CommandPath(), len(args)))
	}
	return usageError(cmd, err.Error())
}

func usageError(cmd *cobra.Command, message string) error {
	usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
	return db.Invalid(fmt.Sprintf("Usage: %s. See `%s --help`.", usage, cmd.CommandPath()), "%s", message)
}

// endpoints finds the running Hexis. Its DatabaseURL names the brain that --brain chose.
func (a *app) endpoints(ctx context.Context) (home.Endpoints, error) {
	found, err := a.brainServer(ctx)
	if err != nil {
		return found, err
	}
	found.DatabaseURL, err = db.BrainURL(db.PrimaryURL(found.DatabaseURL), a.brain)
	return found, err
}

// connect returns a pool on the chosen brain. It is closed when the command ends.
func (a *app) connect(ctx context.Context) (*pgxpool.Pool, error) {
	if a.pool != nil {
		return a.pool, nil
	}
	found, err := a.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	a.found, a.services.DaemonURL = found, found.HTTPURL
	if found.ReplicaURL != "" && a.services.Replica == nil {
		if a.services.Replica, err = db.OpenReplica(found.ReplicaURL); err != nil {
			return nil, err
		}
	}
	a.pool, err = db.Connect(ctx, found.DatabaseURL)
	return a.pool, err
}

// withMemory makes a command's RunE from a function that needs the chosen brain.
func (a *app) withMemory(run func(ctx context.Context, client *memory.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		pool, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		client := memory.New(pool).With(a.services)
		if a.zone, err = client.TimeZoneIn(cmd.Context(), flaggedScopes(cmd)...); errors.As(err, new(*db.Error)) || cmd.Context().Err() != nil {
			return err
		} else if err != nil { // failing would also block the command that corrects the setting
			a.zone = time.UTC
			a.note("Warning: times are shown in UTC, because user.time_zone cannot be read: %v", err)
		}
		return run(cmd.Context(), client, args)
	}
}

// flaggedScopes returns the scopes that --scope names. A command without it is the owner's.
func flaggedScopes(cmd *cobra.Command) []string {
	flag := cmd.Flag("scope")
	if flag == nil {
		return []string{memory.DefaultScope}
	}
	if several, ok := flag.Value.(interface{ GetSlice() []string }); ok {
		return several.GetSlice()
	}
	return []string{flag.Value.String()}
}

// command writes out a command for the user to run next, on the same brain.
func (a *app) command(rest string) string {
	if cmp.Or(a.brain, db.DefaultBrain) == db.DefaultBrain {
		return "hexis " + rest
	}
	return "hexis --brain " + a.brain + " " + rest
}

// brainCommands matches the start of a command in a hint, if --brain changes what it acts on.
var brainCommands = regexp.MustCompile("`hexis (init|consent|heartbeat|inbox|config|jobs|embedding|channels|tools|revise|forget)\\b")

// onThisBrain rewrites the commands in a hint from the brain, which does not know how it was reached.
func (a *app) onThisBrain(hint string) string {
	return brainCommands.ReplaceAllStringFunc(hint, func(found string) string { return "`" + a.command(strings.TrimPrefix(found, "`hexis ")) })
}

// withBrainFlag keeps a hint's words, which scripts may match, and says if its commands need --brain.
func (a *app) withBrainFlag(hint string) string {
	if a.json || a.onThisBrain(hint) == hint {
		return hint
	}
	return hint + " Add --brain " + a.brain + " to act on this brain."
}

func (a *app) close() {
	if a.pool != nil {
		a.pool.Close()
	}
	if a.services.Replica != nil {
		a.services.Replica.Close()
	}
}
