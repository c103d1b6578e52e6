package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/ingest/project"
	"hexis/internal/testenv"
)

var shopFiles = map[string]string{
	".git/HEAD":            "",
	"CHANGELOG.md":         "# 1.1\n\nRound the discount of a coupon. The coupon's discount is rounded down.\n",
	"shop/coupon.py":       "import math\n\n\nclass Coupon:\n    def apply_discount(self, price):\n        return math.floor(price * self.rate)\n\n\ndef expire(coupon):\n    coupon.is_valid = False\n",
	"shop/shipping.py":     "def estimate_delivery(parcel):\n    return parcel.distance / 300\n",
	"tests/test_coupon.py": "def test_discount_is_rounded():\n    assert Coupon(0.5).apply_discount(3) == 1  # round the coupon's discount\n",
}

type taskFile struct {
	Path, Status, Summary string
	Symbols               []struct {
		Name, Summary, Status string
		Line                  int
	}
}

// codeAgent starts `hexis mcp` in a folder, and returns its client and a way to call get_task_context.
func codeAgent(t *testing.T, s *testenv.Stack, folder string) (call func(tool, arguments string) string, find func(task string) []taskFile) {
	client := startMCP(t, s.Command("mcp", "--scope", "auto", "--dir", folder, "--toolsets", "code"))
	call = func(tool, arguments string) string { return client.call(tool, "%s", arguments) }
	return call, func(task string) []taskFile {
		var found struct{ Files []taskFile }
		require.NoError(t, json.Unmarshal([]byte(call("get_task_context", `{"task": "`+task+`"}`)), &found))
		require.NotEmpty(t, found.Files, task)
		return found.Files
	}
}

func ingestIn(t *testing.T, s *testenv.Stack, folder string, args ...string) string {
	command := s.Command(append([]string{"ingest"}, args...)...)
	command.Dir = folder
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	return string(output)
}

func TestTaskContextStraightAfterIngesting(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "embedding.provider", "off")
	root := folderOf(t, shopFiles)
	assert.Contains(t, ingestIn(t, s, root, "."), "ingest --scope auto .")
	assert.Contains(t, ingestIn(t, s, root, "--scope", "auto", "."), "git config hexis.scope project:")
	call, find := codeAgent(t, s, root)

	best := find("apply a coupon's discount")[0]
	require.Equal(t, []string{"shop/coupon.py", "current"}, []string{best.Path, best.Status})
	assert.Equal(t, []any{"apply_discount", 5}, []any{best.Symbols[0].Name, best.Symbols[0].Line})
	assert.Equal(t, "tests/test_coupon.py", find("test that a discount is rounded")[0].Path)
	assert.Equal(t, "CHANGELOG.md", find("changelog: the discount of a coupon")[0].Path)
	assert.Equal(t, "shop/shipping.py", find("shipping")[0].Path)
	assert.Equal(t, 1, countOf(t, s, "list_scopes(), get_task_context('delivery', p_scope => scope) WHERE scope <> 'default' AND summary = '' AND memory_id IS NULL"))
	assert.Zero(t, testenv.Value[uuid.UUID](t, s.Connect(), `SELECT memory_id FROM list_scopes(), get_task_context('delivery', p_scope => scope)`), "as 0.1.0 scans it")
	assert.Contains(t, s.Run("sql", "-c", `SELECT find_task_files('delivery', p_options => '{"deep": true}')`).Stderr, "deep")

	call("set_file_summary", `{"path": "shop/coupon.py", "symbol": "Coupon.apply_discount", "summary": "Takes vouchers off."}`)
	call("set_file_summary", `{"path": "shop/coupon.py", "symbol": "expire", "summary": "Ends one."}`)
	edited := "# Moved down.\n" + shopFiles["shop/coupon.py"] + "    coupon.save()\n"
	require.NoError(t, os.WriteFile(filepath.Join(root, "shop", "coupon.py"), []byte(edited), 0o644))
	require.NoError(t, os.Remove(filepath.Join(root, "shop", "shipping.py")))
	best = find("vouchers")[0]
	assert.Equal(t, "shop/coupon.py", best.Path)
	best = find("apply a discount, or vouchers")[0]
	assert.Equal(t, []any{"stale", 6, "Takes vouchers off.", "current"}, []any{best.Status, best.Symbols[0].Line, best.Symbols[0].Summary, best.Symbols[0].Status})
	assert.Contains(t, call("get_file_summary", `{"path": "shop/coupon.py", "symbol": "expire"}`), `"stale"`)
	assert.Equal(t, "missing", find("delivery")[0].Status)

	flagged := ingestIn(t, s, root, "--scope", "auto", ".")
	assert.Contains(t, flagged, "Outdated (the file is gone): shop/shipping.py\nOutdated (a summary of what has changed): shop/coupon.py#expire\n")
	assert.Contains(t, ingestIn(t, s, root, "--scope", "auto", "--prune", "."), "Retired (the file is gone): shop/shipping.py\n")
	assert.NotContains(t, ingestIn(t, s, root, "--scope", "auto", "."), "Outdated")
	assert.Contains(t, call("get_task_context", `{"task": "delivery"}`), `"files":[]`)
	assert.Equal(t, "current", find("vouchers")[0].Status)
	assert.Equal(t, 1, countOf(t, s, "memories WHERE status = 'superseded' AND content ~ 'parcel'"), "nothing is erased")

	call("set_file_summary", `{"path": "shop/coupon.py", "summary": "Coupons."}`)
	assert.Equal(t, 1, countOf(t, s, `list_scopes() AS s, get_task_context('apply_discount', p_scope => s.scope) AS f, memories AS m
		WHERE m.id = f.memory_id AND m.metadata ->> 'kind' = 'file_summary' AND f.path = 'shop/coupon.py' AND f.summary ~ '^Coupons' AND strpos(m.content, f.summary) > 0`))

	require.NoError(t, os.RemoveAll(filepath.Join(root, "tests")))
	assert.Contains(t, ingestIn(t, s, root, "--scope", "auto", "--prune", "tests"), "0 failed. Chunks: 0 added, 0 kept, 1 superseded.")
}

func TestADecisionIsNotBuriedUnderCode(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "embedding.provider", "off")
	files := map[string]string{}
	for i := range 60 {
		files[fmt.Sprintf("queue%d.py", i)] = fmt.Sprintf("def retry_job_%d(queue):\n    return queue.retry(job)\n", i)
	}
	const decision = "We decided that a failed job is retried three times in the queue, as the mail server throttles us."
	s.MustRun("remember", decision)
	runIngest(s, folderOf(t, files))
	pool := s.Connect()
	assert.Equal(t, decision, testenv.Value[string](t, pool, `SELECT content FROM recall('how often does the queue retry a failed job?', 1)`))
	assert.Equal(t, decision, testenv.Value[string](t, pool, `SELECT content FROM recall('retry a job', 1)`))
	assert.Contains(t, testenv.Value[string](t, pool, `SELECT content FROM recall('retry_job_7', 1)`), "retry_job_7(")
}

func TestASecondCloneSharesAProjectsMemory(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	first := folderOf(t, shopFiles)
	ingestIn(t, s, first, "--scope", "auto", ".")
	found, err := project.Find(first)
	require.NoError(t, err)
	files := maps.Clone(shopFiles)
	files[".git/config"] = "[core]\n\tbare = false\n[hexis]\n\tscope = " + found.Scope + "\n"
	delete(files, "CHANGELOG.md")
	second := folderOf(t, files)

	_, find := codeAgent(t, s, second)
	best := find("estimate_delivery")[0]
	assert.Equal(t, []string{"shop/shipping.py", "current"}, []string{best.Path, best.Status})
	output := ingestIn(t, s, second, "--scope", "auto", ".")
	assert.Contains(t, output, "Chunks: 0 added, 3 kept")
	assert.Contains(t, output, "Outdated (the file is gone): CHANGELOG.md")
}

func TestAFolderThatIsGoneIsACloneOnlyOnEvidence(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "embedding.provider", "off")
	for scope, gone := range map[string]struct {
		files   map[string]string
		outcome string
	}{
		"clone":    {shopFiles, "1 added, 3 kept, 1 superseded"},
		"stranger": {map[string]string{".git/HEAD": "", "CHANGELOG.md": "Another.\n", "shop/coupon.py": "pass\n"}, "4 added, 0 kept, 0 superseded"},
	} {
		there := folderOf(t, gone.files)
		ingestIn(t, s, there, "--scope", scope, ".")
		require.NoError(t, os.RemoveAll(there))
		files := maps.Clone(shopFiles)
		files[".git/config"] = "[hexis]\n\tscope = " + scope + "\n"
		files["CHANGELOG.md"] = "Rewritten.\n"
		assert.Contains(t, ingestIn(t, s, folderOf(t, files), "--scope", "auto", "--prune", "."), gone.outcome, scope)
	}
}

func TestMCPConfigForCodexAndVSCode(t *testing.T) {
	t.Parallel()
	s := testenv.NewStack(t)
	type server struct {
		Type, Command string
		Args          []string
		Env           map[string]string
	}
	var codex struct {
		Servers map[string]server `toml:"mcp_servers"`
	}
	require.NoError(t, toml.Unmarshal([]byte(s.MustRun("mcp", "config", "codex", "--read-scope", `a "b"`).Stdout), &codex))
	assert.Equal(t, []string{"mcp", "--scope", "auto", "--read-scope", `a "b"`}, codex.Servers["hexis"].Args)
	assert.FileExists(t, codex.Servers["hexis"].Command)
	assert.NotEmpty(t, codex.Servers["hexis"].Env["HEXIS_HOME"])

	var vsCode struct{ Servers map[string]server }
	require.NoError(t, json.Unmarshal([]byte(s.MustRun("mcp", "config", "vscode").Stdout), &vsCode))
	assert.Equal(t, "stdio", vsCode.Servers["hexis"].Type)
	assert.Equal(t, []string{"mcp", "--scope", "auto", "--dir", "${workspaceFolder}"}, vsCode.Servers["hexis"].Args)
}
