package external

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hexis/db"
	"hexis/internal/ingest/format"
	"hexis/internal/tools"
)

// folders reads what is under the folders that the user has named, except key files and hidden files, which often hold keys.
type folders struct {
	allowed []string
	closed  string // Hexis's own home
}

type readInput struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"a result's next_offset, to read on"`
}

func (f folders) tool() *tools.Tool {
	spec := tools.Spec{Name: ReadFile, Toolset: toolset, ReadOnly: true, Slow: true,
		Description: "Read a file's text, or list a folder, by its full path under: " + f.list()}
	return tools.New(spec, func(ctx context.Context, call *tools.Call, in readInput) (excerpt, error) {
		return f.read(ctx, in, call.Room())
	})
}

func (f folders) list() string { return cmp.Or(strings.Join(f.allowed, ", "), "(no folder yet)") }

// below returns a path relative to a folder, if it lies there.
func below(folder, path string) (relative string, ok bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// locate finds an allowed folder in which a path is not hidden.
func (f folders) locate(path string) (folder, relative string, ok bool) {
	isHidden := func(name string) bool { return name != "." && strings.HasPrefix(name, ".") }
	for _, folder := range f.allowed {
		if relative, ok := below(folder, path); ok && !slices.ContainsFunc(strings.Split(relative, string(filepath.Separator)), isHidden) {
			return folder, relative, true
		}
	}
	return "", "", false
}

// resolve checks a path as it is written, so that a refusal does not reveal which files exist, and again where its links lead.
func (f folders) resolve(path string) (folder, relative string, err error) {
	refusal := &db.Error{Code: db.CodeForbidden, Message: "that path may not be read", Hint: "Give a full path that is not hidden, under: " + f.list()}
	if _, _, ok := f.locate(path); !ok {
		return "", "", refusal
	}
	target, err := filepath.EvalSymlinks(filepath.Clean(path))
	if err != nil {
		return "", "", failed("cannot read %s: there is no such file, or no right to it", path)
	}
	closed, err := filepath.EvalSymlinks(f.closed)
	if err != nil {
		return "", "", err
	}
	_, isClosed := below(closed, target)
	folder, relative, ok := f.locate(target)
	if !ok || isClosed {
		return "", "", refusal
	}
	return folder, relative, nil
}

func (f folders) read(ctx context.Context, in readInput, maxTokens int) (excerpt, error) {
	folder, relative, err := f.resolve(in.Path)
	if err != nil {
		return excerpt{}, err
	}
	// A root cannot be left, even by a link that has appeared since the check.
	root, err := os.OpenRoot(folder)
	if err != nil {
		return excerpt{}, failed("%v", err)
	}
	defer root.Close()
	info, err := root.Stat(relative)
	switch {
	case err != nil:
		return excerpt{}, failed("%v", err)
	case info.IsDir():
		return listFolder(root, relative, in.Offset, maxTokens)
	case format.IsKeyFile(relative):
		return excerpt{}, &db.Error{Code: db.CodeForbidden, Message: "that file holds keys or passwords, by its name", Hint: "Do without it."}
	case !info.Mode().IsRegular():
		return excerpt{}, failed("%s is neither a file nor a folder", in.Path)
	}
	file, err := root.Open(relative)
	if err != nil {
		return excerpt{}, failed("%v", err)
	}
	defer file.Close()
	source := format.Source{Name: in.Path, Data: io.NewSectionReader(file, 0, info.Size())}
	if !format.IsMarkedUp(in.Path) {
		source.Format = "text" // as it is written
	}
	return extract(ctx, source, in.Offset, maxTokens)
}

func listFolder(root *os.Root, relative string, offset, maxTokens int) (excerpt, error) {
	entries, err := fs.ReadDir(root.FS(), filepath.ToSlash(relative))
	if err != nil {
		return excerpt{}, failed("%v", err)
	}
	var names []string
	for _, entry := range entries {
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			names = append(names, entry.Name()+"/")
		default:
			names = append(names, entry.Name())
		}
	}
	return cutExcerpt(strings.Join(names, "\n"), "", offset, maxTokens)
}
