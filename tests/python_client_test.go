package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pythonClient = "../clients/python"

// TestInteropPythonClient gives each file of the client's own tests a brain.
func TestInteropPythonClient(t *testing.T) {
	python := python(t)
	t.Parallel()
	files, err := filepath.Glob(pythonClient + "/tests/test_*.py")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		module := strings.TrimSuffix(filepath.Base(file), ".py")
		t.Run(module, func(t *testing.T) {
			t.Parallel()
			u := newHTTPUser(t)
			u.stack.RequireModel()
			requireCrossEncoder(t, u.pool)
			tests := u.interop(python, "-m", "unittest", module)
			tests.Dir, tests.Env = filepath.Dir(file), append(tests.Env, "HEXIS_TEST_PYTHON="+python)
			require.NoError(t, tests.Run())
		})
	}
}

func TestInteropHermesAgent(t *testing.T) {
	python := os.Getenv("HEXIS_TEST_HERMES_PYTHON")
	if python == "" {
		t.Skip("it needs Hermes Agent: run `make test-interop`")
	}
	t.Parallel()
	u := newHTTPUser(t)
	u.stack.RequireModel()
	tests := u.interop(python, "-m", "unittest", "test_hermes")
	tests.Dir, tests.Env = pythonClient+"/tests/hermes", append(tests.Env, "HEXIS_TEST_PYTHON="+python)
	require.NoError(t, tests.Run())
}

// pythonExamples joins the Python blocks of one page of the manual.
func pythonExamples(t *testing.T, file string) (code string) {
	pages := readManual(t)
	for _, b := range pages[slices.IndexFunc(pages, func(p page) bool { return p.file == file })].blocks {
		if b.language == "python" && !b.isExcused {
			code += b.code
		}
	}
	require.NotEmpty(t, code, file)
	return code
}

func TestInteropPythonManualRuns(t *testing.T) {
	python := python(t)
	t.Parallel()
	u := newHTTPUser(t)
	u.stack.RequireModel()
	examples := u.interop(python, "-c", pythonExamples(t, "docs/python.md"))
	examples.Stdout = nil
	output, err := examples.Output()
	require.NoError(t, err)
	for _, shown := range []string{"She bought a bicycle", "Check the id and the scope", "It ships today.", "I love pizza"} {
		assert.Contains(t, string(output), shown)
	}
}

// The dependencies are already in the virtual environment, so nothing is fetched.
func TestInteropPythonClientInstallsAndRunsTheReadme(t *testing.T) {
	python := python(t)
	t.Parallel()
	example := pythonExamples(t, "README.md")
	assert.Equal(t, 5, strings.Count(example, "\n"))

	u, clone, wheels := newHTTPUser(t), t.TempDir(), t.TempDir()
	u.stack.RequireModel()
	run := func(program string, args ...string) { require.NoError(t, u.interop(program, args...).Run()) }
	pip := func(action string, args ...string) {
		run(python, append([]string{"-m", "pip", action, "-q", "--no-index", "--no-deps", "--no-build-isolation"}, args...)...)
	}
	pip("wheel", "--wheel-dir", wheels, pythonClient)
	wheel, err := filepath.Glob(filepath.Join(wheels, "*.whl"))
	require.NoError(t, err)
	require.Len(t, wheel, 1)
	require.NoError(t, os.CopyFS(filepath.Join(clone, "clients", "python"), os.DirFS(pythonClient)))
	run("git", "-C", clone, "init", "-q")
	run("git", "-C", clone, "add", ".")
	run("git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-q", "--no-gpg-sign", "-m", "Add")

	for _, source := range []string{pythonClient, wheel[0], "git+file://" + clone + "#subdirectory=clients/python"} {
		target := t.TempDir()
		pip("install", "--target", target, source)
		assert.FileExists(t, filepath.Join(target, "hexis_memory", "py.typed"))
		reader := u.interop(python, "-c", example+"import hexis_memory; print(hexis_memory.__file__)")
		reader.Stdout, reader.Env = nil, append(reader.Env, "PYTHONPATH="+target)
		output, err := reader.Output()
		require.NoError(t, err, source)
		assert.Equal(t, "She starts every morning with green tea\n"+filepath.Join(target, "hexis_memory", "__init__.py")+"\n", string(output))
	}
}
