// Package external gives the owner's agent tools that reach beyond its brain: the web, files, and plugins.
//
// Each is off until a [File] on the daemon's machine grants it, for chat and for the heartbeat separately.
package external

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"

	"hexis/db"
	"hexis/internal/home"
	"hexis/internal/home/secrets"
	"hexis/internal/text"
	"hexis/internal/tools"
	"hexis/internal/tools/skills"
)

// The outside tools that are built in.
const (
	FetchURL  = "fetch_url"
	ReadFile  = "read_file"
	WebSearch = "web_search"

	toolset       = "outside"
	defaultEnergy = 2
)

// Access is what the user has allowed one brain.
type Access struct {
	Grants  map[string]Grant  `json:"tools,omitempty"` // by the tool's name
	Folders []string          `json:"folders,omitempty"`
	Plugins map[string]Plugin `json:"plugins,omitempty"`
	Search  Search            `json:"search,omitzero"`
}

// Grant says where a tool is on.
type Grant struct {
	Chat      bool `json:"chat"`
	Heartbeat bool `json:"heartbeat"`
	Energy    *int `json:"energy,omitempty"` // what a beat pays for a call, if not the default
}

// File returns the file of a home that holds each brain's access.
func File(dir string) home.BrainFile[Access] {
	return home.BrainFile[Access](filepath.Join(dir, "tools.json"))
}

// A Toolbox makes the outside tools of a home's brains, and keeps their plugins' processes.
type Toolbox struct {
	home    string
	fetcher *fetcher
	plugins processes
}

// New returns a toolbox, which must be closed if any of its tools is called.
func New(dir string) *Toolbox {
	return &Toolbox{home: dir, fetcher: newFetcher(net.DefaultResolver.LookupNetIP, new(net.Dialer).DialContext)}
}

// Close ends every plugin's process.
func (b *Toolbox) Close() { b.plugins.close() }

// Tools returns every outside tool of a brain. One that is off has no surfaces, and a plugin's has its name as toolset.
func (b *Toolbox) Tools(brain string, access Access) ([]*tools.Tool, error) {
	all := []*tools.Tool{b.fetcher.tool(), folders{allowed: access.Folders, closed: b.home}.tool()}
	for _, name := range slices.Sorted(maps.Keys(access.Plugins)) {
		offered, err := b.plugins.tools(brain, name, access.Plugins[name])
		if err != nil {
			return nil, err
		}
		all = append(all, offered...)
	}
	// A plugin called web may have had this name first.
	if !slices.ContainsFunc(all, func(tool *tools.Tool) bool { return tool.Name == WebSearch }) {
		all = slices.Insert(all, 0, access.Search.tool(secrets.Open(b.home)))
	}
	for _, tool := range all {
		grant := access.Grants[tool.Name]
		if grant.Chat {
			tool.Surfaces |= tools.Chat
		}
		if grant.Heartbeat {
			tool.Surfaces |= tools.Heartbeat
		}
		if tool.Energy = defaultEnergy; grant.Energy != nil {
			tool.Energy = max(*grant.Energy, 0)
		}
	}
	return all, nil
}

// IsBuiltIn tells Hexis's own outside tools from a plugin's, which are never taken to only read.
func IsBuiltIn(tool *tools.Tool) bool { return tool.ReadOnly }

// Granted returns base with the tools that the file now grants a brain. On an error it returns base.
func (b *Toolbox) Granted(base *tools.Registry, brain string) (*tools.Registry, error) {
	brains, err := File(b.home).Read()
	if err != nil {
		return base, err
	}
	all, err := b.Tools(brain, brains[brain])
	if err != nil {
		return base, err
	}
	granted, err := base.With(all...)
	if err != nil {
		return base, err
	}
	return granted, nil
}

// Extend returns the owner's tools: base, what is granted, and the skills that those make usable. Beside an error it
// returns as many of them as it could.
func (b *Toolbox) Extend(ctx context.Context, brain db.Querier, base *tools.Registry) (*tools.Registry, error) {
	name, err := db.BrainName(ctx, brain)
	if err != nil {
		return base, err
	}
	registry, grantsErr := b.Granted(base, name)
	known, skillsErr := skills.Load(b.home)
	for _, surface := range []tools.Surface{tools.Chat, tools.Heartbeat} {
		if tool := skills.Tool(known, registry, surface); tool != nil {
			skilled, err := registry.With(tool)
			if err != nil {
				return registry, err
			}
			registry = skilled
		}
	}
	return registry, errors.Join(grantsErr, skillsErr)
}

// failed reports a failure of an outside system to the model, which can then tell the user.
func failed(format string, args ...any) error {
	const maxTokens = 500
	return &db.Error{Code: "failed", Message: text.Clip(db.Storable(fmt.Sprintf(format, args...)), maxTokens)}
}
