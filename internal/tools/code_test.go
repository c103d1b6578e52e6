package tools_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/embed/embedtest"
	"hexis/internal/ingest/project"
	"hexis/internal/testenv"
	"hexis/internal/tools"
)

// in returns the user as an MCP client that works in dir.
func (u user) in(dir string) user {
	found, err := project.Find(dir)
	require.NoError(u, err)
	u.Caller = tools.Caller{Surface: tools.MCP, Scope: found.Scope, Dir: dir}
	return u
}

// newRepository makes a repository in a folder called app, with a folder src.
func newRepository(t *testing.T) (root string, write func(name, content string)) {
	root = filepath.Join(t.TempDir(), "app")
	for _, folder := range []string{".git", "src"} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, folder), 0o755))
	}
	return root, func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
}

func (u user) taskPaths(arguments string, args ...any) (paths []string) {
	var found struct{ Files []struct{ Path string } }
	require.NoError(u, json.Unmarshal([]byte(u.call("get_task_context", arguments, args...)), &found))
	for _, file := range found.Files {
		paths = append(paths, file.Path)
	}
	return paths
}

func TestASummaryFollowsItsFile(t *testing.T) {
	root, write := newRepository(t)
	u := newUser(t).in(filepath.Join(root, "src"))
	get := func() string { return u.call("get_file_summary", `{"path": "src/cart.go"}`) }
	write("src/cart.go", "func AddItem() {}\n")
	u.call("set_file_summary", `{"path": %q, "summary": "The basket."}`, filepath.Join(root, "src", "cart.go"))
	assert.JSONEq(t, `{"path": "src/cart.go", "summary": "The basket.\nDeclares: AddItem", "status": "current"}`, get())
	assert.Contains(t, u.call("recall", `{"query": "basket"}`), `"cite":"src/cart.go"`)

	write("src/cart.go", "func AddItem() {}\r\n")
	assert.Contains(t, get(), `"current"`)
	write("src/cart.go", "func RemoveItem() {}\n")
	assert.Contains(t, get(), `"stale"`)
	u.in(root).call("set_file_summary", `{"path": "./src/../src/cart.go", "summary": "The trolley."}`)
	assert.Contains(t, get(), `"The trolley.\nDeclares: RemoveItem","status":"current"`)
	assert.Equal(t, []string{"src/cart.go"}, u.taskPaths(`{"task": "item"}`))

	twin, _ := newRepository(t)
	assert.Empty(t, u.in(twin).taskPaths(`{"task": "item"}`))
	chat := u
	chat.Surface, chat.Dir = tools.Chat, ""
	assert.Contains(t, chat.call("get_task_context", `{"task": "trolley"}`), `"unchecked"`)
	stranger := u
	stranger.Scope = "default"
	_, err := stranger.try("get_task_context", `{"task": "trolley"}`)
	require.ErrorIs(t, err, db.ErrForbidden)

	require.NoError(t, os.RemoveAll(filepath.Join(root, "src", "cart.go")))
	assert.Contains(t, u.call("get_task_context", `{"task": "trolley"}`), `"missing"`)
	u.call("delete_file_summary", `{"path": "src/cart.go"}`)
	assert.Empty(t, u.taskPaths(`{"task": "item"}`))
	_, err = u.try("get_file_summary", `{"path": "src/cart.go"}`)
	require.ErrorIs(t, err, db.ErrNotFound)
}

func TestPathsOutsideTheProjectAreRefused(t *testing.T) {
	root, write := newRepository(t)
	u := newUser(t).in(root)
	write("../outside.txt", "private")
	for link, target := range map[string]string{"file": "../outside.txt", "folder": "..", "dangling": "../absent.txt"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	for _, path := range []string{"../outside.txt", filepath.Join(root, "..", "outside.txt"), "file", "folder/outside.txt", "folder/absent.txt", "dangling", "../app2/a"} {
		for tool, arguments := range map[string]string{
			"set_file_summary": `{"path": %q, "summary": "x"}`, "get_file_summary": `{"path": %q}`, "delete_file_summary": `{"path": %q}`,
		} {
			_, err := u.try(tool, arguments, path)
			require.ErrorIs(t, err, db.ErrInvalid, "%s %s", tool, path)
			assert.Regexp(t, "outside the project|leads nowhere", err)
		}
	}
	for _, path := range []string{"", "src", "absent.go"} {
		_, err := u.try("set_file_summary", `{"path": %q, "summary": "x"}`, path)
		require.ErrorIs(t, err, db.ErrInvalid, path)
	}
}

func TestTaskContextFitsItsBudget(t *testing.T) {
	root, write := newRepository(t)
	u := newUser(t).in(root)
	for _, name := range []string{"a.txt", "b.txt", "c.txt"} {
		write(name, "")
		u.call("set_file_summary", `{"path": %q, "summary": "tax %s"}`, name, strings.Repeat("é", 10)) // 11 + 20 tokens
	}
	for budget, want := range map[int]int{0: 1, 61: 1, 62: 2, 8000: 3} {
		assert.Len(t, u.taskPaths(`{"task": "tax", "token_budget": %d}`, budget), want, budget)
	}
	assert.Len(t, u.taskPaths(`{"task": "tax", "max_files": 2}`), 2)
}

// The summaries and tasks are model-written. No task names its file, and no summary names a symbol.
func TestTaskContextOnThisRepository(t *testing.T) {
	t.Parallel()
	brain := testenv.NewBrain(t)
	embedtest.Serve(t, brain)
	testenv.Exec(t, brain.Pool, `SELECT set_config('recall.embedder_timeout_ms', '60000'::jsonb)`)
	u := user{T: t, db: brain.Pool, registry: tools.BuiltIn()}.in(".")
	files := []struct{ path, summary, task, symbol string }{
		{"db/functions/memory/120_supersession.sql", "When the world changes, a newer fact supersedes an older one and ends its validity interval. Slots keep such facts in order of event time.",
			"outdated information should be replaced by more recent information", "splice_into_slot"},
		{"db/functions/memory/100_keywords.sql", "Splits text into words, stems them, and keeps the inverted index in step with the memories. Handles accents, identifiers and Chinese.",
			"fix tokenization of Japanese for full-text search", "unspaced_terms"},
		{"db/functions/core/030_jobs.sql", "The job queue: enqueue, claim under a lease, complete, retry with backoff and park.",
			"failed background tasks are attempted again too soon", "wake_workers"},
		{"db/functions/core/020_scopes.sql", "Guards that confine a caller to the scopes that it may read and write, keeping users apart.",
			"one tenant can access another tenant's data without permission", "check_unconfined"},
		{"db/functions/recall/380_hydrate.sql", "Packs identity, goals and recalled memories into prompt text that fits a token budget.",
			"the context given to the LLM is too long", "pack_section"},
		{"cmd/hexis/console.go", "Prints results, tables and errors on the terminal, asks for confirmation, and escapes control characters.",
			"change the colours of command-line output", "oneLine"},
		{"internal/text/decode.go", "Detects UTF-16, byte-order marks and Windows-1252, and converts files to UTF-8.",
			"accented letters come out garbled with the wrong charset", "IsEncoding"},
		{"internal/ingest/format/csv.go", "Reads comma- and semicolon-separated tables, finds the header, and writes each row with its column names.",
			"import a spreadsheet", "dialectOf"},
		{"internal/ingest/walk.go", "Visits the files of a folder, passing over what git ignores, hidden files and links.",
			"recursive directory traversal", "readRules"},
		{"internal/home/secrets/secrets.go", "Stores providers' API keys, encrypted, and looks them up by name.",
			"where are credentials and passwords saved", ""},
		{"db/migrate.go", "Applies numbered migrations to bring a brain's tables up to date.", "upgrade the database schema", ""},
		{"memory/recall.go", "The Go client's call that finds the memories which best answer a query, with scores.", "retrieve ranked search results from golang", "QueryOptions"},
	}
	for _, file := range files {
		u.call("set_file_summary", `{"path": %q, "summary": %q}`, file.path, file.summary)
	}
	testenv.Await(t, brain.Pool, len(files), `SELECT embedded FROM embedding_status`)
	var missed []string
	first := 0
	for _, file := range files {
		found := u.taskPaths(`{"task": %q, "max_files": 3}`, file.task)
		if !slices.Contains(found, file.path) {
			missed = append(missed, file.task)
		} else if found[0] == file.path {
			first++
		}
		if file.symbol != "" {
			assert.Equal(t, []string{file.path}, u.taskPaths(`{"task": %q, "max_files": 1}`, file.symbol))
		}
	}
	// The default model misses two. Chance would miss nine.
	assert.LessOrEqual(t, len(missed), 3, missed)
	t.Logf("first by meaning: %d of %d", first, len(files))
}
