// Package skills finds the agent's skills: folders with a SKILL.md, whose front matter has a name, a description and
// the tools that it requires. A model is shown the descriptions, and reads the rest when it uses one.
package skills

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"hexis/db"
	"hexis/internal/text"
	"hexis/internal/tools"
)

const (
	// ToolName is the tool that loads a skill.
	ToolName = "use_skill"

	fileName       = "SKILL.md"
	maxFileBytes   = 64 << 10
	maxDescription = 1024
)

//go:embed builtin
var builtIn embed.FS

var (
	validName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)
	frontMatter = regexp.MustCompile(`(?s)^---[ \t]*\n(.*?\n)---[ \t]*(?:\n(.*))?$`)
)

// Skill is one folder's.
type Skill struct {
	Name         string   `json:"name"            yaml:"name"`
	Description  string   `json:"description"     yaml:"description"`
	Requires     []string `json:"requires"        yaml:"requires"`
	Instructions string   `json:"instructions"    yaml:"-"`
	Path         string   `json:"path,omitempty"  yaml:"-"` // empty if it is built in
	Fault        string   `json:"fault,omitempty" yaml:"-"` // why it cannot be read
}

// Dir returns the folder for the skills of a home.
func Dir(home string) string { return filepath.Join(home, "skills") }

// Load returns the skills that are built in and those of a home, by name. The user's replaces one of the same name.
func Load(home string) ([]Skill, error) {
	byName := map[string]Skill{}
	add := func(root fs.FS, dir, shownAs string) error {
		folders, err := fs.ReadDir(root, dir)
		for _, folder := range folders {
			if folder.Type().IsRegular() || strings.HasPrefix(folder.Name(), ".") {
				continue
			}
			skill, fault := read(root, path.Join(dir, folder.Name()))
			if fault != nil {
				skill = Skill{Name: folder.Name(), Fault: fault.Error()}
			}
			if shownAs != "" {
				skill.Path = filepath.Join(shownAs, folder.Name(), fileName)
			}
			byName[skill.Name] = skill
		}
		return err
	}
	if err := add(builtIn, "builtin", ""); err != nil {
		return nil, err
	}
	if err := add(os.DirFS(Dir(home)), ".", Dir(home)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the skills in %s: %w", Dir(home), err)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func read(root fs.FS, folder string) (skill Skill, err error) {
	text, err := readText(root, path.Join(folder, fileName))
	if err != nil {
		return skill, err
	}
	sections := frontMatter.FindStringSubmatch(text)
	if sections == nil {
		return skill, errors.New("it must begin with its name and description, between two lines of ---")
	}
	if err := yaml.Unmarshal([]byte(strings.Map(plainSpace, sections[1])), &skill); err != nil {
		return skill, fmt.Errorf("its front matter is not valid: %w", err)
	}
	skill.Description, skill.Instructions = strings.Join(strings.Fields(skill.Description), " "), strings.TrimSpace(sections[2])
	switch {
	case !validName.MatchString(skill.Name) || skill.Name != path.Base(folder):
		return skill, errors.New("its name must be its folder's, in lower-case letters, digits and hyphens")
	case skill.Description == "" || utf8.RuneCountInString(skill.Description) > maxDescription:
		return skill, fmt.Errorf("it needs a description of up to %d characters", maxDescription)
	case skill.Instructions == "":
		return skill, errors.New("it has no instructions after its front matter")
	}
	return skill, nil
}

// plainSpace undoes the no-break spaces that come with text from a web page, and that YAML takes for letters.
func plainSpace(r rune) rune {
	if unicode.Is(unicode.Zs, r) {
		return ' '
	}
	return r
}

// readText decodes a file, and ends its lines in \n.
func readText(root fs.FS, name string) (string, error) {
	info, err := fs.Stat(root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New("its folder has no " + fileName)
	case err != nil:
		return "", err
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return "", fmt.Errorf("%s must be a file of up to %d KiB", fileName, maxFileBytes>>10)
	}
	data, err := fs.ReadFile(root, name)
	if err != nil {
		return "", err
	}
	if data, err = text.Decode(data); err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it is not text: save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// Missing lists the tools that a skill requires and a surface lacks.
func (s Skill) Missing(registry *tools.Registry, surface tools.Surface) []string {
	return slices.DeleteFunc(slices.Clone(s.Requires), func(name string) bool {
		_, err := registry.Find(surface, name)
		return err == nil
	})
}

type choice struct {
	Name string `json:"name"`
}

type loaded struct {
	Instructions string `json:"instructions"`
}

// Tool returns the tool that offers a surface its usable skills, or nil if it has none.
func Tool(all []Skill, registry *tools.Registry, surface tools.Surface) *tools.Tool {
	usable := map[string]string{}
	lines := []string{"Load the steps of a skill, to follow them. Do this first when one fits:"}
	for _, skill := range all {
		if skill.Fault == "" && len(skill.Missing(registry, surface)) == 0 {
			usable[skill.Name], lines = skill.Instructions, append(lines, "- "+skill.Name+": "+skill.Description)
		}
	}
	if len(usable) == 0 {
		return nil
	}
	spec := tools.Spec{Name: ToolName, Description: strings.Join(lines, "\n"), Toolset: "skills", Surfaces: surface, ReadOnly: true}
	return tools.New(spec, func(_ context.Context, _ *tools.Call, in choice) (loaded, error) {
		if usable[in.Name] == "" {
			return loaded{}, db.NotFound("The skills are: "+strings.Join(slices.Sorted(maps.Keys(usable)), ", ")+".",
				"there is no usable skill named %.80q", in.Name)
		}
		return loaded{usable[in.Name]}, nil
	})
}
