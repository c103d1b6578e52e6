package ingest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"hexis/internal/ingest/format"
	"hexis/internal/ingest/project"
	"hexis/internal/text"
)

const (
	errKeyFile    format.SkipError = "holds keys or passwords"
	errIgnored    format.SkipError = "ignored by git"
	errHidden     format.SkipError = "hidden"
	errLink       format.SkipError = "a symbolic link"
	errSpecial    format.SkipError = "not a regular file"
	errGenerated  format.SkipError = "generated or third-party"
	errTooOld     format.SkipError = "older than --since"
	errOtherPlace format.SkipError = "not a session of --project"
)

var generated = regexp.MustCompile(`^(?:node_modules|__pycache__|go\.sum|package-lock\.json|pnpm-lock\.yaml|.*\.(?:lock|min\.js|min\.css|js\.map)|~\$.*)$`)

// visitor is given each file, or a file or folder with the reason not to read it. Its error ends the walk.
type visitor func(path string, reason error) error

// walk visits a folder's files in order of name. It honours the repository's ignore rules from above the folder too,
// but never skips the folder itself, which was asked for by name.
func walk(folder string, visit visitor) error {
	found, err := project.Find(folder)
	if err != nil {
		return visit(folder, err)
	}
	inside, err := filepath.Rel(found.Root, folder)
	if err != nil {
		return visit(folder, err)
	}
	var place []string
	if inside != "." {
		place = strings.Split(inside, string(filepath.Separator))
	}
	var rules []gitignore.Pattern
	if info, err := os.Stat(filepath.Join(found.Root, ".git")); err == nil && info.IsDir() {
		if rules, err = readRules(filepath.Join(found.Root, ".git", "info", "exclude"), nil); err != nil {
			return visit(folder, err)
		}
	}
	for depth := range place {
		more, err := readRules(filepath.Join(found.Root, filepath.Join(place[:depth]...), ".gitignore"), place[:depth])
		if err != nil {
			return visit(folder, err)
		}
		rules = append(rules, more...)
	}
	rules = slices.DeleteFunc(rules, func(rule gitignore.Pattern) bool { return rule.Match(place, true) == gitignore.Exclude })
	return walkBelow(folder, place, rules, visit)
}

func walkBelow(folder string, place []string, rules []gitignore.Pattern, visit visitor) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return visit(folder, err)
	}
	own, err := readRules(filepath.Join(folder, ".gitignore"), place)
	if err != nil {
		return visit(folder, err)
	}
	rules = slices.Concat(rules, own)
	for _, entry := range entries {
		path, below := filepath.Join(folder, entry.Name()), append(slices.Clip(place), entry.Name())
		reason := reasonToSkip(entry)
		if reason == nil && gitignore.NewMatcher(rules).Match(below, entry.IsDir()) {
			reason = errIgnored
		}
		if reason == nil && entry.IsDir() {
			err = walkBelow(path, below, rules, visit)
		} else {
			err = visit(path, reason)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func reasonToSkip(entry fs.DirEntry) error {
	switch name := entry.Name(); {
	case !entry.IsDir() && format.IsKeyFile(name):
		return errKeyFile
	case strings.HasPrefix(name, "."):
		return errHidden
	case generated.MatchString(name):
		return errGenerated
	case entry.Type()&fs.ModeSymlink != 0:
		return errLink
	case !entry.IsDir() && !entry.Type().IsRegular():
		return errSpecial
	}
	return nil
}

func readRules(file string, place []string) (rules []gitignore.Pattern, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		data, err = io.ReadAll(text.NewReader(bytes.NewReader(data), ""))
	}
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			// The library matches with filepath.Match, which negates a class with ^ alone.
			rules = append(rules, gitignore.ParsePattern(strings.ReplaceAll(line, "[!", "[^"), place))
		}
	}
	return rules, err
}
