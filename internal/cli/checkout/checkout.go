// Package checkout builds Hexis from its source, and notices when that changes.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hexis/db"
	"hexis/internal/retry"
)

const glance = 400 * time.Millisecond

// Nothing under a folder of these names goes into the programs.
var notSource = strings.Fields("bin dist backups docs tests bench clients examples testdata node_modules")

// Checkout is the folder that holds Hexis's go.mod.
type Checkout string

// Find returns the checkout that the working directory is in.
func Find() (Checkout, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		module, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // most folders have none
		if words := strings.Fields(string(module)); len(words) > 1 && words[0] == "module" && words[1] == "hexis" {
			return Checkout(dir), nil
		}
		if dir == filepath.Dir(dir) {
			err = db.Invalid("Run it in a clone of Hexis's repository. Plain `hexis up` needs no source.", "there is no source of Hexis here to build")
		}
	}
	return "", err
}

// CLI is the path of the hexis that Build makes.
func (c Checkout) CLI() string { return filepath.Join(string(c), "bin", "hexis") }

// Build does as `make build`, and writes the compiler's complaints to output.
func (c Checkout) Build(ctx context.Context, output io.Writer) error {
	for _, program := range [][2]string{{"./cmd/hexisd", "CGO_ENABLED=1"}, {"./cmd/hexis", "CGO_ENABLED=0"}} {
		build := exec.CommandContext(ctx, "go", "build", "-o", "bin/", program[0])
		build.Dir, build.Env, build.Stdout, build.Stderr = string(c), append(os.Environ(), program[1]), output, output
		switch err := build.Run(); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, exec.ErrNotFound):
			return errors.New("building needs Go on PATH, and a C compiler: install them, or run plain `hexis up`")
		case err != nil:
			return fmt.Errorf("%s did not build (%w); whatever was running still is", program[0], err)
		}
	}
	return nil
}

// State is the size and time of each source file.
type State map[string][2]int64

// State reads it now.
func (c Checkout) State() (State, error) {
	state := State{}
	err := fs.WalkDir(os.DirFS(string(c)), ".", func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) { // an editor has just replaced it
			return nil
		} else if err != nil {
			return err
		}
		name := entry.Name()
		isHidden := path != "." && strings.HasPrefix(name, ".")
		switch {
		case entry.IsDir() && (isHidden || slices.Contains(notSource, name)):
			return fs.SkipDir
		case !entry.IsDir() && !isHidden && !strings.HasSuffix(name, "_test.go") && !strings.HasSuffix(name, "~"):
			state[path] = [2]int64{info.Size(), info.ModTime().UnixNano()}
		}
		return nil
	})
	return state, err
}

// AwaitChange returns once the source differs from a state and has stopped changing.
func (c Checkout) AwaitChange(ctx context.Context, from State) (State, error) {
	for last := from; retry.Sleep(ctx, glance); {
		now, err := c.State()
		if err != nil || !maps.Equal(now, from) && maps.Equal(now, last) {
			return now, err
		}
		last = now
	}
	return from, ctx.Err()
}
