package skills_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"hexis/internal/tools/skills"
)

const tea = "---\nname: tea\ndescription: >\n  Brew\n  thé.\nrequires: [recall]\nlicense: MIT\n---\nBoil.\n\n---\nPour.\n"

func loadTea(t *testing.T, content string) skills.Skill {
	home := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(skills.Dir(home), "tea"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(skills.Dir(home), "tea", "SKILL.md"), []byte(content), 0o600))
	all, err := skills.Load(home)
	require.NoError(t, err)
	require.Len(t, all, 4)
	return all[2]
}

func TestASkillReadsTheSameHoweverItIsSaved(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tea)
	require.NoError(t, err)
	for _, content := range []string{tea, "\ufeff" + tea, strings.ReplaceAll(tea, "\n", "\r\n"), wide, strings.Replace(tea, "é", "\xe9", 1),
		strings.ReplaceAll(tea, ": ", ":\u00a0")} {
		skill := loadTea(t, content)
		skill.Path = ""
		assert.Equal(t, skills.Skill{Name: "tea", Description: "Brew thé.", Requires: []string{"recall"}, Instructions: "Boil.\n\n---\nPour."}, skill)
	}
}

func TestABrokenSkillSaysWhy(t *testing.T) {
	for content, want := range map[string]string{
		"Boil.":                                  "must begin with",
		"---\nname: [\n---\nBoil.":               "front matter is not valid",
		"---\nname: tea\n---\nBoil.":             "needs a description",
		"---\nname: tea\ndescription: Brew\n---": "no instructions",
		strings.Replace(tea, "tea", "coffee", 1): "must be its folder's",
		tea + "\x00":                             "is not text",
		tea + strings.Repeat("a", 64<<10):        "up to 64 KiB",
	} {
		assert.Contains(t, loadTea(t, content).Fault, want)
	}
}
