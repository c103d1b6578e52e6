//go:build ui

package ui

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/testenv"
)

func (u user) upload(name, content string) {
	u.Helper()
	path := filepath.Join(u.TempDir(), name)
	require.NoError(u, os.WriteFile(path, []byte(content), 0o600))
	require.NoError(u, u.see("#files", "").SetFiles([]string{path}))
}

func TestAChangedFileCountsOnce(t *testing.T) {
	u := newUser(t)
	u.openIn("home", "documents")
	for i, day := range []string{"Monday", "Tuesday", "Friday"} {
		u.upload("bins & α.md", "# Rubbish\n\nThe bins go out on "+day+".\n")
		testenv.Await(t, u.brain, i+1, `SELECT count(*) FROM memories WHERE scope = 'home'`)
		u.see(".uploads", "Stored: 1 new passage")
	}
	u.see(".documents", "1 passage")
	u.settle()

	u.click(".documents a", "bins & α.md")
	u.see(".memory", "Friday")
	u.click(".tabs a", "Overview")
	assert.Equal(t, "1", u.see(".tile .figure", "").MustText())
	u.click(".tabs a", "Mind map")
	u.see(".pane", "1 memory")
	testenv.Exec(t, u.brain, `UPDATE hexis.clusters SET size = 6000`) // too large to count, and a third of it is current
	u.reload()
	u.see(".pane", "About 2,000 memories")
	testenv.Exec(t, u.brain, `UPDATE hexis.clusters SET size = 3`)
	for _, query := range []string{"", "q=bins"} {
		u.openIn("home", "memories?"+query)
		u.see(".memory .cite", "bins & α.md, Rubbish")
		assert.Equal(t, "1", u.eval(listed))
	}

	u.click(".tabs a", "Documents")
	u.click(".documents button", "Erase")
	u.see("dialog .goes", "Tuesday")
	u.click("dialog button", "Erase")
	u.see("main", "no documents yet")
	assert.Equal(t, "0", u.sql(`SELECT count(*)::text FROM memories`))
}

func TestAnUploadShowsItsProgressAndItsFaults(t *testing.T) {
	u := newUser(t)
	u.open("documents")
	u.upload("broken.docx", "PK\x03\x04 not an archive")
	u.see(".uploads .error", "broken.docx was not stored")

	hold := testenv.Begin(t, u.brain)
	testenv.Exec(t, hold, `SELECT begin_document('notes.txt')`)
	u.upload("notes.txt", "The boiler was serviced in May.")
	u.see(".uploads li:has(.meter)", "notes.txt")
	u.click(".tabs a", "Profile")
	u.see("h1", "Profile")
	require.NoError(t, hold.Rollback(t.Context()))
	u.back()
	u.see(".uploads", "Stored: 1 new passage")
	u.see(".documents", "notes.txt")
}
