package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/internal/api/mcp"
	"hexis/internal/ingest/claudecode"
	"hexis/memory"
)

const claudeCode, codex, vsCode = "claude-code", "codex", "vscode"

// mcpClient is what differs between the programs that start `hexis mcp`.
type mcpClient struct {
	where string // what to do with the snippet
	scope string // unless --scope says otherwise
	dir   string // how it names the open project, if that is not where it starts its servers
}

var mcpClients = map[string]mcpClient{
	claudeCode:       {where: "Put this in a project's .mcp.json:", scope: mcp.AutoScope},
	"cursor":         {where: "Merge this into ~/.cursor/mcp.json, or a project's .cursor/mcp.json:", scope: mcp.AutoScope, dir: "${workspaceFolder}"},
	codex:            {where: "Merge this into ~/.codex/config.toml, or a trusted project's .codex/config.toml:", scope: mcp.AutoScope},
	vsCode:           {where: "Merge this into a project's .vscode/mcp.json:", scope: mcp.AutoScope, dir: "${workspaceFolder}"},
	"claude-desktop": {where: "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), and restart Claude:", scope: memory.DefaultScope},
}

// mcpLaunch is a client's entry for one server.
type mcpLaunch struct {
	Type    string            `json:"type,omitempty" toml:"-"`
	Command string            `json:"command" toml:"command"`
	Args    []string          `json:"args" toml:"args"`
	Env     map[string]string `json:"env,omitempty" toml:"env,omitempty,inline"`
}

func mcpConfigCommand(a *app, options *mcpOptions) *cobra.Command {
	names := slices.Sorted(maps.Keys(mcpClients))
	var hooks bool
	cmd := &cobra.Command{
		Use:   "config " + strings.Join(names, "|"),
		Short: "Print the settings that attach a client",
		Long: `Print the settings that make a client start "hexis mcp", with any flags that you give here. It changes no file.
Claude Desktop gets the default scope. The others get a memory for each repository (--scope auto).`,
		Example:   "  hexis mcp config cursor --read-scope default",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			client, known := mcpClients[args[0]]
			if !known {
				return db.Invalid("Choose from: "+strings.Join(names, ", ")+". Most other clients take claude-desktop's.", "there is no client named %q", args[0])
			}
			if _, err := a.mcpServer(*options); err != nil {
				return err
			}
			if cmd.Flags().Changed("scope") {
				client.scope = options.scope
			}
			if cmd.Flags().Changed("dir") {
				if client.dir, err = filepath.Abs(options.dir); err != nil {
					return err
				}
			}
			launch, err := a.mcpLaunch(client, *options)
			if err != nil {
				return err
			}
			switch {
			case !hooks:
				return a.printMCPConfig(args[0], launch)
			case args[0] != claudeCode:
				return db.Invalid("Leave out --hooks.", "only %s has hooks", claudeCode)
			case !a.json:
				a.note("%s\n", hooksAdvice)
			}
			return encodeJSON(os.Stdout, claudeHooks(launch))
		},
	}
	cmd.Flags().BoolVar(&hooks, "hooks", false, "print only Claude Code's hooks, which go in another file")
	return cmd
}

// mcpLaunch spells everything out, since a desktop program has neither the shell's PATH nor its variables.
func (a *app) mcpLaunch(client mcpClient, options mcpOptions) (launch mcpLaunch, err error) {
	if launch.Command, err = os.Executable(); err != nil {
		return launch, fmt.Errorf("find this program: %w", err)
	}
	launch.Args = []string{"mcp", "--scope", client.scope}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				launch.Args = append(launch.Args, flag, value)
			}
		}
	}
	if client.scope == mcp.AutoScope || slices.Contains(options.readScopes, mcp.AutoScope) {
		add("--dir", client.dir)
	}
	add("--read-scope", options.readScopes...)
	add("--toolsets", strings.Join(options.toolsets, ","))
	add("--brain", a.brain)

	launch.Env = map[string]string{}
	for _, name := range []string{"HEXIS_HOME", "HEXIS_PG_PORT", "HEXIS_HTTP_PORT", "HEXIS_HTTP_URL"} {
		if value := os.Getenv(name); value != "" {
			launch.Env[name] = value
		}
	}
	if dir := launch.Env["HEXIS_HOME"]; dir != "" {
		launch.Env["HEXIS_HOME"], err = filepath.Abs(dir)
	}
	return launch, err
}

// printMCPConfig keeps standard output to the snippet, so that it can be sent to a file.
func (a *app) printMCPConfig(client string, launch mcpLaunch) error {
	if !a.json {
		a.note("%s\n", mcpClients[client].where)
	}
	if err := a.printSnippet(client, launch); err != nil || a.json {
		return err
	}
	if client == claudeCode {
		var hooks strings.Builder
		if err := encodeJSON(&hooks, claudeHooks(launch)); err != nil {
			return err
		}
		entry, err := json.Marshal(launch)
		if err != nil {
			return err
		}
		a.note("\nOr add it to every project at once:\n\n  claude mcp add-json --scope user hexis %s", shellWord(string(entry)))
		a.note("\n%s\n\n%s", hooksAdvice, strings.TrimSpace(hooks.String()))
	}
	for _, name := range []string{"HEXIS_DATABASE_URL", "HEXIS_PASSWORD"} {
		if os.Getenv(name) != "" {
			a.note("\nThe client also needs %s, which may hold a password and so is not shown: add it under \"env\".", name)
		}
	}
	return nil
}

func (a *app) printSnippet(client string, launch mcpLaunch) error {
	key := "mcpServers"
	switch client {
	case vsCode:
		key, launch.Type = "servers", "stdio"
	case codex:
		key = "mcp_servers"
	}
	if client != codex || a.json {
		return encodeJSON(os.Stdout, map[string]map[string]mcpLaunch{key: {"hexis": launch}})
	}
	// The encoder would also write [mcp_servers], which the user's file may have already.
	fields, err := toml.Marshal(launch)
	if err == nil {
		_, err = fmt.Fprintf(os.Stdout, "[%s.hexis]\n%s", key, fields)
	}
	return err
}

const hooksAdvice = "For memory without being asked, merge these hooks into ~/.claude/settings.json, or a project's .claude/settings.json:"

// claudeHooks returns the hooks that go with an MCP server: on the same brain, and in the same scopes.
func claudeHooks(server mcpLaunch) claudecode.Settings {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		words = append(words, name+"="+shellWord(server.Env[name]))
	}
	words = append(words, shellWord(server.Command), "hook")
	for pair := range slices.Chunk(server.Args[1:], 2) {
		if slices.Contains([]string{"--scope", "--read-scope", "--brain"}, pair[0]) {
			words = append(words, pair[0], shellWord(pair[1]))
		}
	}
	return claudecode.SettingsFor(strings.Join(words, " "))
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// shellWord quotes text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
