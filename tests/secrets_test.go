package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/document"
	"hexis/internal/testenv"
)

// It is in parts, so that no scanner finds a token in this file.
const madeUpToken = "ghp" + "_Zq81LmT4vXc7Rb20KdYw" + "5HsJ9nPe3GuA6fVo"

func TestSecretsAreRedactedFromFiles(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	var key strings.Builder
	for line := range 50 {
		fmt.Fprintf(&key, "%s%04d\n", strings.Repeat("b3Bl", 15), line)
	}
	folder := folderOf(t, map[string]string{
		"deploy.md": "---\ntitle: " + madeUpToken + "\n---\n# With " + madeUpToken + "\n\nUse postgres://app:" + "hunter2x@db/shop.\n",
		"key.txt":   "The host's key:\n-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + key.String() + "-----END OPENSSH PRIVATE KEY-----\nRotate it in May.\n",
		// The token lies across the cut that a line this long gets.
		"long.txt": strings.Repeat("a,", 590) + madeUpToken + "," + strings.Repeat("b,", 590),
	})
	output := s.MustRun("ingest", folder).Stdout
	assert.Contains(t, output, "deploy.md: 3 secrets were redacted (github-pat, password); --keep-secrets")
	assert.Contains(t, output, "key.txt: a secret was redacted (private-key)")
	const leaks = `(SELECT m::text FROM hexis.memories AS m WHERE valid_until IS NULL UNION ALL SELECT d::text FROM hexis.documents AS d) AS stored (text)
		WHERE text ~* 'Zq81Lm|uA6fVo|hunter2x|b3Bl'`
	assert.Zero(t, countOf(t, s, leaks))
	assert.Equal(t, 2, countOf(t, s, "memories WHERE content ~ 'Rotate it in May|app:.redacted:password.@db/shop'"))
	assert.Equal(t, 3, runIngest(s, folder).Unchanged)

	assert.Empty(t, runIngest(s, "--keep-secrets", filepath.Join(folder, "deploy.md")).Files[0].Notes)
	assert.Positive(t, countOf(t, s, leaks))
	runIngest(s, folder)
	assert.Zero(t, countOf(t, s, leaks))
}

func TestSecretsAreRedactedFromUploads(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	assert.Contains(t, ask[document.Result](u, uploadRoute+"a.txt?scope=ada", "Use "+madeUpToken).Notes[0], "a secret was redacted")
	assert.Equal(t, document.Stored, ask[document.Result](u, uploadRoute+"a.txt?scope=bob&keep_secrets=true", "Use "+madeUpToken).Status)
	assert.Equal(t, "Use [redacted:github-pat]|Use "+madeUpToken, u.text(`SELECT string_agg(content, '|' ORDER BY scope) FROM memories`))
}

func TestAnErasedChunkStaysErasedWithOrWithoutItsSecret(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	const text = "Use <é> & \"this\"\tone\\two\u2028three:\n" + madeUpToken + "\n"
	folder := folderOf(t, map[string]string{"kept.txt": text, "redacted.txt": text})
	runIngest(s, "--keep-secrets", filepath.Join(folder, "kept.txt"))
	runIngest(s, filepath.Join(folder, "redacted.txt"))
	testenv.Exec(t, s.Connect(), `SELECT forget(id, true) FROM memories`)

	for _, flag := range []string{"--keep-secrets=false", "--keep-secrets", "--keep-secrets=false"} {
		assert.NotContains(t, s.MustRun("ingest", flag, folder).Stdout, "may be back")
		assert.Zero(t, countOf(t, s, "memories"), flag)
	}
	require.NoError(t, os.WriteFile(filepath.Join(folder, "kept.txt"), []byte("Please: "+text), 0o644))
	assert.Regexp(t, `1 of the passages erased from \S*kept.txt may be back`, s.MustRun("ingest", folder).Stdout)
}

func TestATurnErasedWithItsSecretDoesNotComeBackRedacted(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	parent, fork := newTranscript(t, s, sampleSession), newTranscript(t, s, "9"+sampleSession[1:])
	history := []string{saidBy("00", "user", "One."), saidBy("01", "user", "Use "+madeUpToken)}
	parent.stop(history...)
	runIngest(s, "--keep-secrets", parent.path)
	testenv.Exec(t, s.Connect(), `SELECT forget(id, true) FROM memories WHERE content ~ 'Use'`)

	parent.stop(saidBy("02", "user", "Two."))
	fork.stop(append(history, saidBy("03", "user", "Three."))...)
	assert.Equal(t, []string{"00 user: One.", "02 user: Two.", "03 user: Three."}, fork.turns())
}

func TestAHookSearchesWithTheRedactedPrompt(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "embedding.provider", "off")
	s.MustRun("remember", "Noted "+madeUpToken)
	prompted := s.WithInput(`{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "` + madeUpToken + `"}`)
	assert.Empty(t, prompted.MustRun("hook", "--scope", "default").Stdout)
	assert.Contains(t, prompted.MustRun("hook", "--scope", "default", "--keep-secrets").Stdout, "Noted")
}
