package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/ingest"
	"hexis/internal/ingest/project"
	"hexis/internal/testenv"
)

const (
	ingestSamples = "../internal/ingest/format/testdata"
	sampleSession = "3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c"
)

type ingested struct {
	Stored, Unchanged, Skipped, Failed int

	Added      int `json:"chunks_added"`
	Kept       int `json:"chunks_kept"`
	Superseded int `json:"chunks_superseded"`
	Files      []ingest.Result
}

func runIngest(s *testenv.Stack, args ...string) (report ingested) {
	s.RunJSON(&report, append([]string{"ingest"}, args...)...)
	return report
}

// folderOf makes a folder of files, by their paths in it.
func folderOf(t *testing.T, files map[string]string) string {
	folder, err := project.Resolve(t.TempDir())
	require.NoError(t, err)
	for name, content := range files {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return folder
}

func countOf(t *testing.T, s *testenv.Stack, from string) int {
	var rows []struct{ Count int }
	s.RunJSON(&rows, "sql", "-c", "SELECT count(*) FROM "+from)
	require.Len(t, rows, 1)
	return rows[0].Count
}

func TestIngestCitesUpdatesAndForgets(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	const guide = "# Garden\n\n## Watering\n\nWater the tomatoes at dawn.\n\n## Compost\n\nTurn the heap weekly.\n"
	folder := folderOf(t, map[string]string{".git/HEAD": "", "docs/guide.md": guide})
	path := filepath.Join(folder, "docs", "guide.md")
	require.Contains(t, s.MustRun("ingest", "--input", path, ingestSamples).Stdout, "Files: 10 stored, 0 unchanged, 0 skipped, 0 failed.")

	assert.Contains(t, s.MustRun("recall", "heap weekly").Stdout, "from docs/guide.md, Garden > Compost")
	assert.Contains(t, s.MustRun("sql", "-c", "SELECT hydrate('heap weekly') ->> 'text'").Stdout, "from docs/guide.md, Garden > Compost]")
	said := s.MustRun("recall", "-n", "1", "overproofed").Stdout
	assert.Regexp(t, `assistant: It is overproofed.\s+from ChatGPT: Sourdough\s+episodic, 2025-03-01 10:01 UTC`, said)

	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(guide, "\n", "\r\n")), 0o644))
	again := runIngest(s, path, ingestSamples)
	assert.Equal(t, []int{10, 0}, []int{again.Unchanged, again.Added})

	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(guide, "weekly", "monthly", 1)), 0o644))
	changed := runIngest(s, path)
	assert.Equal(t, []int{1, 1, 1}, []int{changed.Added, changed.Kept, changed.Superseded})
	assert.NotContains(t, s.MustRun("recall", "heap weekly").Stdout, "heap weekly")

	require.NoError(t, os.RemoveAll(folder))
	assert.Contains(t, s.MustRun("ingest", "--list").Stdout, path)
	assert.Equal(t, 2, s.Run("ingest", "--forget", path).Code, "it asks first")
	assert.Contains(t, s.MustRun("ingest", "--forget", "--yes", path).Stdout, "3 memories")
	assert.Equal(t, 4, s.Run("ingest", "--forget", "--yes", path).Code)
	s.MustRun("ingest", "--forget", "--yes", "ChatGPT: Sourdough")
	s.MustRun("ingest", "--forget", "--yes", ingestSamples)
	assert.Zero(t, countOf(t, s, "(SELECT FROM hexis.memories UNION ALL SELECT FROM hexis.documents UNION ALL SELECT FROM hexis.postings)"))
}

func TestIngestSaysWhatItLeftOut(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	folder := folderOf(t, map[string]string{
		".git/info/exclude": "*.bak\n", ".gitignore": "/src/build/\r\n*.log\r\n", "src/.gitignore": "!keep.log\n",
		"src/a.docx": "not a Word file", "src/build/out.txt": "x", "src/debug.log": "x", "src/old.bak": "x", "src/keep.log": "kept",
		"src/.env": "TOKEN=1", "src/.hidden/a.txt": "x", "src/empty.md": " \n", "src/photo.jpg": "\xff\xd8\xff\x00\x10JFIF\x00\x01", "src/z.txt": "last",
	})
	src := filepath.Join(folder, "src")
	require.NoError(t, os.Symlink(folder, filepath.Join(src, "loop")))

	result := s.Run("ingest", src, filepath.Join(src, "absent.md"))
	assert.Equal(t, 1, result.Code)
	assert.Equal(t, `Skipped (a symbolic link): loop
Skipped (binary): photo.jpg
Skipped (has no text): empty.md
Skipped (hidden): .gitignore, .hidden
Skipped (holds keys or passwords): .env
Skipped (ignored by git): build, debug.log, old.bak
Failed: a.docx: it is damaged or cut off, or is not what its name says (zip: not a valid zip file).
Failed: absent.md: no such file or directory.
Files: 2 stored, 0 unchanged, 9 skipped, 2 failed. Chunks: 2 added, 0 kept, 0 superseded.
`, strings.ReplaceAll(result.Stdout, src+"/", ""))

	assert.Equal(t, 1, runIngest(s, filepath.Join(src, "build")).Stored, "what is asked for by name is not ignored")
	assert.Equal(t, 1, runIngest(s, filepath.Join(src, ".env")).Skipped)
	named := s.Run("ingest", filepath.Join(src, "photo.jpg"), filepath.Join(src, "empty.md"))
	assert.Equal(t, 1, named.Code)
	assert.Regexp(t, `Failed: .*photo.jpg: it is a picture .*\nFailed: .*empty.md: it has no text`, named.Stdout)
	require.NoError(t, os.WriteFile(filepath.Join(src, "z.txt"), nil, 0o644))
	assert.Equal(t, 1, runIngest(s, filepath.Join(src, "z.txt")).Superseded)
}

func TestIngestStandardInput(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	assert.Equal(t, 1, runIngest(s.WithInput("A passing thought")).Added)
	assert.Equal(t, 1, runIngest(s.WithInput("A passing thought"), "-").Unchanged)
	runIngest(s.WithInput("a;b\nx;y\n"), "--name", "stock.csv")
	assert.Equal(t, 1, runIngest(s.WithInput("a;b\nx;z\n"), "--name", "stock.csv").Superseded)
	assert.Equal(t, 1, countOf(t, s, "read_document('stock.csv') WHERE text = E'a: x; b: z\\n'"))
	for _, wrong := range [][]string{{"--format", "wpd"}, {"--encoding", "klingon"}, {"--since", "lately"}, {"--list", "a"}, {"--forget"}} {
		assert.Equal(t, 2, s.Run(append([]string{"ingest"}, wrong...)...).Code, wrong)
	}
}

func TestAnInterruptedIngestResumes(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "embedding.provider", "off")
	var text strings.Builder
	for i := range 250 {
		fmt.Fprintf(&text, "# Part %d\n\nIts words.\n\n", i)
	}
	path := filepath.Join(folderOf(t, map[string]string{"long.md": text.String()}), "long.md")

	// The run is held in its second batch, so that it cannot finish before it is interrupted.
	pool := s.Connect()
	testenv.Exec(t, pool, `
		CREATE FUNCTION hexis.hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(150); RETURN NULL; END';
		CREATE TRIGGER hold AFTER INSERT ON hexis.chunks FOR EACH ROW WHEN (NEW.position = 150) EXECUTE FUNCTION hexis.hold()`)
	hold := testenv.Begin(t, pool)
	testenv.Exec(t, hold, `SELECT pg_advisory_xact_lock(150)`)
	run := s.Command("ingest", path)
	require.NoError(t, run.Start())
	testenv.WaitUntil(t, func() bool { return countOf(t, s, "memories") == 100 })
	require.NoError(t, run.Process.Signal(os.Interrupt))
	require.EqualError(t, run.Wait(), "exit status 130")
	require.NoError(t, hold.Rollback(t.Context()))
	assert.Contains(t, s.MustRun("ingest", "--list").Stdout, "(interrupted)")

	resumed := runIngest(s, path)
	assert.GreaterOrEqual(t, resumed.Kept, 100)
	assert.Equal(t, 250, countOf(t, s, "memories"))
	whole := testenv.Value[string](t, pool, `SELECT text FROM read_document('long.md')`)
	assert.Equal(t, text.String(), whole)
}

func TestALargeDocumentIsStoredWhole(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "embedding.provider", "off")
	var text strings.Builder
	for i := range 1050 { // enough for two connections
		fmt.Fprintf(&text, "# Part %d\n\nWords.\n\n", i)
	}
	assert.Equal(t, 1050, runIngest(s.WithInput(text.String()), "--name", "long.md").Added)
	assert.Equal(t, text.String(), testenv.Value[string](t, s.Connect(), `SELECT text FROM read_document('long.md')`))
}

// sessionIn is the sample session, as if it had run in folder.
func sessionIn(t *testing.T, folder string) string {
	data, err := os.ReadFile(filepath.Join(ingestSamples, sampleSession+".jsonl"))
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "/srv/shop", folder)
}

func TestIngestChoosesConversations(t *testing.T) {
	t.Parallel()
	repository := folderOf(t, map[string]string{".git/HEAD": ""})
	s := testenv.SharedStack(t).WithEnv("CLAUDE_CONFIG_DIR=" + folderOf(t, map[string]string{
		"projects/shop/" + sampleSession + ".jsonl": sessionIn(t, filepath.Join(repository, "since", "deleted")),
		"projects/other/elsewhere.jsonl":            sessionIn(t, t.TempDir()),
	}))
	assert.Equal(t, 2, runIngest(s, "--project", repository, "--since", "2025-03-02").Skipped)
	report := runIngest(s, "--project", repository, "--since", "2025-03-01")
	assert.Equal(t, []int{1, 1}, []int{report.Stored, report.Skipped})
	assert.Equal(t, 2, countOf(t, s, "memories WHERE scope LIKE 'project:%'"))

	report = runIngest(s, filepath.Join(ingestSamples, "conversations.json"), "--since", "2025-01-01")
	assert.Equal(t, []string{"chatgpt/c1"}, report.Files[0].Documents)
}

func TestIngestLearnsAfterShowingTheCost(t *testing.T) {
	c := newChatUser(t)
	path := filepath.Join(folderOf(t, map[string]string{"ferry.txt": "The ferry leaves the harbour at nine."}), "ferry.txt")
	c.teach("The ferry leaves the harbour at nine.", "The ferry leaves at 09:00", "")

	unconfirmed := c.Stack.Run("ingest", "--learn", path)
	assert.Equal(t, 2, unconfirmed.Code)
	assert.Contains(t, unconfirmed.Stderr, "1 call to the language model, and about 810 tokens")
	assert.Zero(t, countOf(t, c.Stack, "hexis.jobs WHERE kind = 'learn'"))

	c.MustRun("ingest", "--learn", "--yes", path)
	const fact = "memories WHERE content = 'The ferry leaves at 09:00'"
	testenv.WaitUntil(t, func() bool { return countOf(t, c.Stack, fact) == 1 })
	assert.Contains(t, c.model.LastRequest().Text(), "ferry.txt, line 1")
	assert.Equal(t, 1, strings.Count(c.model.LastRequest().Text(), "harbour"), "the chunk is not also a known fact")
	assert.Contains(t, c.MustRun("ingest", "--learn", path).Stderr, "nothing new")

	c.MustRun("ingest", "--forget", "--yes", path)
	assert.Zero(t, countOf(t, c.Stack, fact))
}
