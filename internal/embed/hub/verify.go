package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hexis/internal/home"
)

// manifestFile, in a model's folder, holds the checksums that its download passed.
const manifestFile = "hexis-manifest.json"

func (m manifest) save(dir string) error {
	return home.WriteWhole(filepath.Join(dir, manifestFile), func(out *os.File) error {
		return errors.Join(json.NewEncoder(out).Encode(m), out.Chmod(fileMode))
	})
}

// knownManifest needs no network. It is empty for a model that is not pinned, if 0.1.0 or the user put it in dir.
func knownManifest(name, dir string) (manifest, error) {
	known, isPinned := pinned[name]
	if isPinned {
		return known, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return known, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &known)
	}
	if err != nil {
		return known, fmt.Errorf("read the checksums of %s (to download it again, delete %s): %w", name, dir, err)
	}
	return known, nil
}

func damagedFiles(name, dir string) (damaged []string, err error) {
	known, err := knownManifest(name, dir)
	if err != nil {
		return nil, err
	}
	for _, want := range known.Files {
		content, err := os.Open(filepath.Join(dir, want.Path))
		if errors.Is(err, fs.ErrNotExist) {
			damaged = append(damaged, want.Path)
			continue
		} else if err != nil {
			return nil, err
		}
		// A file that the disk cannot read back is damaged too.
		if sum, err := checksum(content, want); errors.Join(err, content.Close()) != nil || sum != want.Sum {
			damaged = append(damaged, want.Path)
		}
	}
	return damaged, nil
}

// withdrawIfDamaged turns a damaged model back into an unfinished download, which keeps its sound files.
func (c *Client) withdrawIfDamaged(name, dir, staging string) (bool, error) {
	damaged, err := damagedFiles(name, dir)
	if err != nil || len(damaged) == 0 {
		return false, err
	}
	c.log.Warn("a cached model is damaged, and will be downloaded again", "model", name, "files", damaged)
	known, err := knownManifest(name, dir)
	if err != nil {
		return false, err
	}
	failures := []error{known.save(dir), os.RemoveAll(staging)}
	for _, path := range damaged {
		failures = append(failures, os.RemoveAll(filepath.Join(dir, path)))
	}
	if err := errors.Join(failures...); err != nil {
		return false, fmt.Errorf("the cached copy of %s is damaged, and could not be removed: %w", name, err)
	}
	return true, os.Rename(dir, staging)
}
