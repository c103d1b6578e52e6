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
	u.see(".tile .key", "passages 1")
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

func TestAnUploadIsReadAsTheCLIReadsIt(t *testing.T) {
	u := newUser(t)
	u.MustRun("config", "set", "embedding.provider", "off")
	paths, err := filepath.Glob("../testdata/files/*")
	require.NoError(t, err)
	u.MustRun(append([]string{"ingest", "--scope", "cli"}, paths...)...)

	u.openIn("web", "documents")
	require.NoError(t, u.see("#files", "").SetFiles(paths))
	u.count(".uploads button[aria-label=Dismiss]", len(paths))
	u.lose(".uploads .error")
	const stored = `SELECT string_agg(content, E'\n' ORDER BY content) FROM memories WHERE scope = $1 AND status = 'active'`
	assert.Equal(t, u.sql(stored, "cli"), u.sql(stored, "web"))
}

func TestAFileCanBeReadAnotherWay(t *testing.T) {
	u := newUser(t)
	u.open("documents")
	reread := func(choose func(), want string) {
		u.Helper()
		u.click(".uploads button", "Read it another way")
		choose()
		u.click("dialog button", "Read")
		testenv.Await(t, u.brain, true, `SELECT EXISTS (SELECT FROM memories WHERE concat(content, ' ', occurred_at::date) LIKE $1)`, want)
		u.click(".uploads li:not(:has(.notice)) button[aria-label=Dismiss]", "")
	}
	u.upload("logo.svg", "<svg><title>A heron</title></svg>")
	reread(func() { u.choose("dialog [name=format]", "text") }, "%A heron%")
	u.upload("tea.txt", "\x97\xce\x92\x83")
	reread(func() { u.write("dialog [name=encoding]", "shift_jis") }, "緑茶%")
	u.upload("chat.txt", "03/09/2024, 12:40 - Bo: I sold the canoe\n")
	reread(func() { u.choose("dialog [name=date_order]", "Month first") }, "%canoe 2024-03-09")
	u.upload("db.txt", "Connect to postgres://ada:w1nterK3ttle@localhost/shop")
	reread(func() { u.click("dialog label", "Keep secrets") }, "%w1nterK3ttle%")
}
