// Package project turns a working directory into the project that it belongs to, and that project's scope.
// It reads git's files itself, so it needs no git binary.
package project

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// ScopePrefix begins a project's scope, unless git's config names another.
const ScopePrefix = "project:"

// Project is a git repository, or a plain folder that lies in none.
type Project struct {
	// Root is the top of the working tree that holds the directory, absolute and with symlinks resolved.
	Root string
	// Scope, such as "project:hexis-1a2b3c4d", is the same in every subfolder and worktree of one repository.
	// It derives from where the repository lies, so a second clone, or a moved one, is another project unless
	// `git config hexis.scope NAME` says otherwise.
	Scope string
	// Repository is false when no repository holds the directory, which then stands for itself.
	Repository bool
}

// Find returns the project that holds dir.
func Find(dir string) (Project, error) {
	start, err := resolve(dir)
	if err != nil {
		return Project{}, fmt.Errorf("find the project of %s: %w", dir, err)
	}
	for root := start; ; root = filepath.Dir(root) {
		gitDir, err := gitDirAt(root)
		scope := ""
		if err == nil && gitDir != "" {
			scope, err = repositoryScope(gitDir)
		}
		switch {
		case err != nil:
			return Project{}, fmt.Errorf("read the git repository in %s: %w", root, err)
		case gitDir != "":
			return Project{Root: root, Scope: scope, Repository: true}, nil
		case root == filepath.Dir(root):
			return Project{Root: start, Scope: scopeOf(start)}, nil
		}
	}
}

// gitDirAt returns the git directory that all worktrees of root's repository share, or "" if root is not a working tree.
func gitDirAt(root string) (string, error) {
	gitDir := filepath.Join(root, ".git")
	info, err := os.Stat(gitDir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if !info.IsDir() { // a linked worktree or a submodule
		if gitDir, err = follow(gitDir, "gitdir:"); err != nil {
			return "", err
		}
	}
	if link := filepath.Join(gitDir, "commondir"); exists(link) {
		if gitDir, err = follow(link, ""); err != nil {
			return "", err
		}
	}
	return gitDir, nil
}

func repositoryScope(gitDir string) (string, error) {
	data, err := os.ReadFile(filepath.Join(gitDir, "config"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if bytes.Contains(bytes.ToLower(data), []byte("[hexis]")) {
		var settings config.Config
		if err := config.NewDecoder(bytes.NewReader(data)).Decode(&settings); err != nil {
			return "", fmt.Errorf("read its config for hexis.scope: %w", err)
		}
		if scope := settings.Section("hexis").Option("scope"); scope != "" {
			return scope, nil
		}
	}
	// The folder around .git or .bare names the project, so a plain folder keeps its scope through git init.
	if strings.HasPrefix(filepath.Base(gitDir), ".") {
		return scopeOf(filepath.Dir(gitDir)), nil
	}
	return scopeOf(gitDir), nil
}

// follow reads a file that holds a path after prefix. The path may be relative to the file's folder.
func follow(file, prefix string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	target, found := strings.CutPrefix(string(data), prefix)
	if target = strings.TrimSpace(target); !found || target == "" {
		return "", fmt.Errorf("%s names no git directory", file)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	if target, err = resolve(target); err != nil {
		return "", fmt.Errorf("%s leads nowhere, which `git worktree repair` may fix: %w", file, err)
	}
	return target, nil
}

func resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsNamedAfter says whether the project has the scope that a repository at root would have by default.
func (p Project) IsNamedAfter(root string) bool { return p.Scope == scopeOf(root) }

func scopeOf(place string) string {
	name := strings.ToValidUTF8(strings.TrimSuffix(filepath.Base(place), ".git"), "_")
	digest := sha256.Sum256([]byte(place))
	return fmt.Sprintf("%s%s-%x", ScopePrefix, name, digest[:4])
}
