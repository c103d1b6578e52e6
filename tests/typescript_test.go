package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const typeScriptTests = "../clients/typescript/test"

// nodeUser has a folder, and a brain that the TypeScript client finds through the environment.
type nodeUser struct {
	httpUser

	folder, libraries string
}

func newNodeUser(t *testing.T) nodeUser {
	t.Helper()
	libraries := os.Getenv("HEXIS_TEST_NODE_MODULES")
	if libraries == "" {
		t.Skip("it needs Node and its libraries: run `make test-interop`")
	}
	t.Parallel()
	n := nodeUser{newHTTPUser(t), t.TempDir(), libraries}
	n.stack.RequireModel()
	n.write("package.json", `{"type": "module"}`)
	return n
}

func (n nodeUser) withLibraries() nodeUser {
	require.NoError(n.t, os.Symlink(n.libraries, filepath.Join(n.folder, "node_modules")))
	return n
}

func (n nodeUser) write(file, content string) {
	require.NoError(n.t, os.WriteFile(filepath.Join(n.folder, file), []byte(content), 0o600))
}

func (n nodeUser) copy(pattern string) {
	files, err := filepath.Glob(filepath.Join(typeScriptTests, pattern))
	require.NoError(n.t, err)
	require.NotEmpty(n.t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(n.t, err)
		n.write(filepath.Base(file), string(content))
	}
}

// shell runs a script that must succeed, with the libraries' programs on its PATH.
func (n nodeUser) shell(script string, variables ...string) string {
	n.t.Helper()
	shell := n.interop("bash", "-ec", script)
	shell.Dir, shell.Stdout, shell.Stderr = n.folder, nil, nil
	shell.Env = append(shell.Env, "PATH="+n.libraries+"/.bin:"+os.Getenv("PATH"))
	shell.Env = append(shell.Env, variables...)
	output, err := shell.CombinedOutput()
	require.NoError(n.t, err, "%s\n%s", script, output)
	return string(output)
}

func (n nodeUser) compile(files string) {
	n.t.Helper()
	n.shell("tsc --strict --skipLibCheck --target es2023 --module nodenext " + files)
}

func TestInteropTypeScriptClientAndMiddleware(t *testing.T) {
	n := newNodeUser(t).withLibraries()
	requireCrossEncoder(t, n.pool)
	n.copy("*.test.ts")
	n.compile("--types node *.test.ts")
	t.Log(n.shell("node --test --test-reporter spec *.test.js"))
}

func TestInteropTypeScriptManualRuns(t *testing.T) {
	n := newNodeUser(t).withLibraries()
	const scriptedModel = `
		import { MockLanguageModelV4 } from "ai/test";
		const yourModel = new MockLanguageModelV4({ doGenerate: async ({ prompt }) => ({
			content: [{ type: "text", text: "The model was told: " + prompt[0]?.content }], finishReason: { unified: "stop", raw: "" },
			usage: { inputTokens: {}, outputTokens: {} } as never, warnings: [] }) });
	`
	n.write("manual.ts", scriptedModel+strings.Join(manualCode(t, "docs/typescript.md", "ts", ""), "\n"))
	n.compile("--types node manual.ts")
	assert.Regexp(t, `(?s)version_conflict.*The model was told: .*She drinks black tea`, n.shell("node manual.js"))
}

func TestInteropTypeScriptInstallsInEachWayAndRunsTheReadme(t *testing.T) {
	n := newNodeUser(t)
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	// As a fresh clone is: with what git would take, and nothing that was built or installed.
	n.shell(`mkdir hexis
		git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard package.json .gitignore go.mod clients/typescript |
			tar -C "$CHECKOUT" --null -T - -c | tar -C hexis -x
		git -C hexis init -q && git -C hexis add . && git -C hexis -c user.name=Ada -c user.email=ada@example.com commit -qm Hexis`, "CHECKOUT="+checkout)
	example := manualCode(t, "README.md", "ts", "hexis-memory")[0]
	require.LessOrEqual(t, strings.Count(example, "\n"), 5)
	ways := strings.Split(strings.TrimSpace(manualCode(t, "docs/typescript.md", "sh", "npm install")[0]), "\n")
	require.Len(t, ways, 3)

	for _, way := range ways {
		app := n
		app.folder = t.TempDir()
		app.write("package.json", `{"type": "module"}`)
		app.shell(way, "HOME="+n.folder, "npm_config_offline=true")
		app.write("example.mjs", example)
		assert.Equal(t, "She drinks green tea\n", app.shell("node example.mjs"), way)
		app.write("typed.ts", example+`import { memoryMiddleware } from "hexis-memory/ai-sdk"; console.log(memoryMiddleware.name);`)
		app.shell("tsc --strict --target es2022 --module nodenext --skipDefaultLibCheck typed.ts && node typed.js")
		release := strings.Fields(n.stack.MustRun("--version").Stdout)
		assert.Contains(t, app.shell("npm ls"), "hexis-memory@"+release[len(release)-1], way)
	}
}

func TestInteropOpenAPITypesTakeMetadataAndMatchTheClient(t *testing.T) {
	n := newNodeUser(t).withLibraries()
	document, _ := fetch(t, n.url+"/openapi.json")
	n.write("openapi.json", document)
	n.shell("openapi-typescript openapi.json --output api.ts")
	n.copy("openapi/shapes.ts")
	n.compile("--noEmit shapes.ts")
}
