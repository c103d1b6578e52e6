package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/internal/home"
	"hexis/internal/tools"
	"hexis/internal/tools/external"
)

func toolsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "Let the agent search and fetch web pages, read folders and use MCP plugins",
		Long: "List the tools that reach outside Hexis.\n" +
			"Each is off until you enable it, for chat and for the heartbeat separately. Only your own chats get them.\n" +
			"What you allow is kept in a file on hexisd's machine, and holds from the next message.",
		Example: "  hexis tools enable fetch_url\n  hexis tools enable read_file --folder ~/notes --for chat,heartbeat\n" +
			"  hexis tools enable web_search --engine searxng --url http://127.0.0.1:8888\n  hexis tools add time -- uvx mcp-server-time",
		Args:    nothingOrList,
		PreRunE: a.openDaemonFiles,
		RunE:    func(*cobra.Command, []string) error { return a.listTools() },
	}
	cmd.AddCommand(a.switchToolsCommand(true), a.switchToolsCommand(false), a.addPluginCommand(), &cobra.Command{
		Use: "remove PLUGIN", Short: "Remove a plugin and its tools", Args: cobra.ExactArgs(1), RunE: a.removePlugin,
	})
	return cmd
}

// openDaemonFiles fills in a.files. A command checks its input first, so that bad input exits with 2 even if Hexis is down.
func (a *app) openDaemonFiles(cmd *cobra.Command, _ []string) (err error) {
	if a.files.dir, err = daemonHome(cmd.CommandPath()); err != nil {
		return err
	}
	pool, err := a.connect(cmd.Context())
	if err == nil {
		a.files.brain, err = db.BrainName(cmd.Context(), pool)
	}
	return err
}

// daemonHome needs no running stack, but refuses a home that the running hexisd cannot see.
func daemonHome(command string) (string, error) {
	if found, err := home.Locate(); err == nil && found.Kind == home.Compose && !home.InsideCompose() {
		return "", db.Invalid("Run it there: docker compose exec hexisd "+command+" ...", "hexisd runs in a container, with files of its own")
	}
	return home.Dir()
}

// outsideTools returns the tools that an access would give.
func (a *app) outsideTools(access external.Access) ([]*tools.Tool, error) {
	return external.New(a.files.dir).Tools(a.files.brain, access)
}

// changeTools changes the brain's access, and shows the result.
func (a *app) changeTools(cmd *cobra.Command, change func(access *external.Access) error) error {
	if err := a.openDaemonFiles(cmd, nil); err != nil {
		return err
	}
	err := external.File(a.files.dir).Update(a.files.brain, func(access *external.Access) error {
		if access.Grants == nil {
			access.Grants = map[string]external.Grant{}
		}
		if access.Plugins == nil {
			access.Plugins = map[string]external.Plugin{}
		}
		return change(access)
	})
	if err != nil {
		return err
	}
	return a.listTools()
}

type toolRow struct {
	Name        string `json:"name"`
	Plugin      string `json:"plugin,omitempty"`
	Chat        bool   `json:"chat"`
	Heartbeat   bool   `json:"heartbeat"`
	Energy      int    `json:"energy"`
	Description string `json:"description"`
}

func (a *app) listTools() error {
	brains, err := external.File(a.files.dir).Read()
	if err != nil {
		return err
	}
	all, err := a.outsideTools(brains[a.files.brain])
	if err != nil {
		return err
	}
	var listed []toolRow
	var rows [][]string
	onOff := map[bool]string{true: "on", false: "off"}
	for _, tool := range all {
		row := toolRow{tool.Name, pluginOf(tool), tool.Surfaces&tools.Chat != 0, tool.Surfaces&tools.Heartbeat != 0, tool.Energy, tool.Description}
		listed = append(listed, row)
		rows = append(rows, []string{row.Name, onOff[row.Chat], onOff[row.Heartbeat], strconv.Itoa(row.Energy), shorten(row.Description, 70)})
	}
	return a.emit(struct {
		Tools   []toolRow       `json:"tools"`
		Folders []string        `json:"folders"`
		Search  external.Search `json:"search,omitzero"`
	}{listed, append([]string{}, brains[a.files.brain].Folders...), brains[a.files.brain].Search}, func() {
		a.table([]string{"TOOL", "CHAT", "HEARTBEAT", "ENERGY", "WHAT IT DOES"}, rows)
		for _, folder := range brains[a.files.brain].Folders {
			a.printf("%s may read %s\n", external.ReadFile, oneLine(folder))
		}
		if search := brains[a.files.brain].Search; search.Engine != "" {
			a.printf("%s asks %s at %s\n", external.WebSearch, oneLine(search.Engine), oneLine(search.URL))
		}
		if len(brains[a.files.brain].Grants) == 0 && len(brains[a.files.brain].Plugins) == 0 {
			a.note("Turn one on with: %s", a.command("tools enable "+external.FetchURL))
		}
	})
}

// pluginOf is empty for a tool that is built in.
func pluginOf(tool *tools.Tool) string {
	if external.IsBuiltIn(tool) {
		return ""
	}
	return tool.Toolset
}

// toolSwitch is a request to turn tools on or off.
type toolSwitch struct {
	isOn     bool
	surfaces []string
	folders  []string
	energy   *int
	search   external.Search
}

func (a *app) switchToolsCommand(isOn bool) *cobra.Command {
	const maxEnergy = 1000000
	request := toolSwitch{isOn: isOn}
	cmd := &cobra.Command{Args: cobra.MinimumNArgs(1)}
	var energy int
	if isOn {
		cmd.Use, cmd.Short = "enable TOOL|PLUGIN...", "Turn tools on, or all of a plugin's"
		cmd.Flags().StringSliceVar(&request.surfaces, "for", []string{"chat"}, "where: chat, heartbeat, or both with a comma")
		cmd.Flags().StringArrayVar(&request.folders, "folder", nil, "a folder that read_file may read (repeatable)")
		cmd.Flags().StringVar(&request.search.Engine, "engine", "", "the service that web_search asks: "+searchEngines)
		cmd.Flags().StringVar(&request.search.URL, "url", "", "that service's address, if it is not its maker's own")
		cmd.Flags().IntVar(&energy, "energy", 0, "what the heartbeat pays for a call (at first 2)")
	} else {
		cmd.Use, cmd.Short = "disable TOOL|PLUGIN...", "Turn tools off, or take a folder from read_file"
		cmd.Flags().StringSliceVar(&request.surfaces, "for", []string{"chat", "heartbeat"}, "where: chat, heartbeat, or both with a comma")
		cmd.Flags().StringArrayVar(&request.folders, "folder", nil, "only close this folder (repeatable)")
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		switch {
		case len(request.surfaces) == 0 || slices.ContainsFunc(request.surfaces, func(s string) bool { return s != "chat" && s != "heartbeat" }):
			return usageError(cmd, "--for takes chat, heartbeat or both")
		case energy < 0 || energy > maxEnergy:
			return usageError(cmd, fmt.Sprintf("--energy is from 0 to %d", maxEnergy))
		case len(request.folders) > 0 && !slices.Equal(names, []string{external.ReadFile}):
			return usageError(cmd, "--folder is for read_file alone")
		case request.search != (external.Search{}) && !slices.Contains(names, external.WebSearch):
			return usageError(cmd, "--engine and --url are for web_search")
		case cmd.Flags().Changed("energy"):
			request.energy = &energy
		}
		return a.changeTools(cmd, func(access *external.Access) error { return request.apply(a, access, names) })
	}
	return cmd
}

func (s toolSwitch) apply(a *app, access *external.Access, names []string) error {
	if err := s.applyFolders(access); err != nil || !s.isOn && len(s.folders) > 0 {
		return err
	}
	if s.isOn && slices.Contains(names, external.ReadFile) && len(access.Folders) == 0 {
		return db.Invalid("Name one: hexis tools enable read_file --folder DIR", "read_file has no folder to read")
	}
	all, err := a.outsideTools(*access)
	if err != nil {
		return err
	}
	for _, name := range names {
		chosen := slices.DeleteFunc(slices.Clone(all), func(tool *tools.Tool) bool { return name == "" || tool.Name != name && pluginOf(tool) != name })
		if len(chosen) == 0 {
			return db.NotFound("`hexis tools` lists them.", "there is no outside tool or plugin named %q", name)
		}
		if s.isOn && name == external.WebSearch && external.IsBuiltIn(chosen[0]) {
			if err := a.chooseSearch(access, s.search); err != nil {
				return err
			}
		}
		for _, tool := range chosen {
			access.Grants[tool.Name] = s.applyTo(access.Grants[tool.Name])
		}
	}
	return nil
}

func (s toolSwitch) applyTo(grant external.Grant) external.Grant {
	if slices.Contains(s.surfaces, "chat") {
		grant.Chat = s.isOn
	}
	if slices.Contains(s.surfaces, "heartbeat") {
		grant.Heartbeat = s.isOn
	}
	if s.energy != nil {
		grant.Energy = s.energy
	}
	return grant
}

// applyFolders stores a folder by its real path, so that changing a symbolic link later grants nothing more.
func (s toolSwitch) applyFolders(access *external.Access) error {
	for _, given := range s.folders {
		folder, err := filepath.Abs(given)
		if err != nil {
			return err
		}
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			folder = resolved
		}
		info, err := os.Stat(folder)
		switch place := slices.Index(access.Folders, folder); {
		case !s.isOn && place < 0:
			return db.NotFound("`hexis tools` lists the folders.", "%s is not one of read_file's folders", folder)
		case !s.isOn:
			access.Folders = slices.Delete(access.Folders, place, place+1)
		case err != nil || !info.IsDir() || strings.TrimSpace(given) == "":
			return db.Invalid("Name a folder on this machine.", "%q is not a folder", given)
		case place < 0:
			access.Folders = append(access.Folders, folder)
		}
	}
	return nil
}
