package tests

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
	ask[document.Result](u, uploadRoute+"a.txt?scope=bob&keep_secrets=true", "Use "+madeUpToken)
	assert.Equal(t, "Use [redacted:github-pat]|Use "+madeUpToken, u.text(`SELECT string_agg(content, '|' ORDER BY scope) FROM memories`))
}
