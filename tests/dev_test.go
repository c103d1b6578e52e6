package tests

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/testenv"
)

// The checkout's programs are small, as the real ones would take minutes to build. Its CLI prints how it was called.
func TestUpBuildsACheckoutAndDevFollowsIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const cli = "package main\nimport \"os\"\nfunc main() { for _, arg := range os.Args[1:] { print(arg, \" \") }; println(%q) }\n"
	source := folderOf(t, map[string]string{
		"go.mod": "module hexis\n", "cmd/hexis/main.go": fmt.Sprintf(cli, "first"), "cmd/hexisd/main.go": "package main\nfunc main() {}\n",
	})
	s := testenv.NewStack(t)
	for dir, want := range map[string]string{t.TempDir(): "no source of Hexis here", filepath.Join(source, "cmd"): "up --broker=true first"} {
		up := s.Command("up", "--build", "--broker")
		up.Dir = dir
		output, err := up.CombinedOutput()
		assert.Contains(t, string(output), want, err)
	}
	assert.FileExists(t, filepath.Join(source, "bin", "hexisd"))

	dev := s.Command("dev")
	dev.Dir = source
	stderr, err := dev.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, dev.Start())
	lines := bufio.NewScanner(stderr)
	round := func() (said string) {
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "Watching") {
			said += lines.Text() + "\n"
		}
		return said
	}
	save := func(code string) {
		require.NoError(t, os.WriteFile(filepath.Join(source, "cmd/hexis/.saving"), []byte(code), 0o600))
		require.NoError(t, os.Rename(filepath.Join(source, "cmd/hexis/.saving"), filepath.Join(source, "cmd/hexis/main.go")))
	}
	assert.Contains(t, round(), "up first")
	save("package main\nfunc main() { mistake }\n")
	assert.Regexp(t, `(?s)mistake.*did not build`, round())
	save(fmt.Sprintf(cli, "second"))
	assert.Contains(t, round(), "up second")

	require.NoError(t, dev.Process.Signal(os.Interrupt))
	last, err := io.ReadAll(stderr)
	require.NoError(t, err)
	require.NoError(t, dev.Wait(), string(last))
}
