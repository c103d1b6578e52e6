package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/document"
	"hexis/internal/ingest"
	"hexis/internal/ingest/format"
)

const uploadRoute = "PUT /api/v1/documents/"

type documentPage struct {
	Documents  []document.Document
	NextCursor *string `json:"next_cursor"`
}

func TestAFileIsUploadedListedAndReplaced(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	const guide = "# Garden\n\n## Watering\n\nWater at dawn.\n\n## Compost\n\nTurn the heap weekly.\n"
	first := ask[document.Result](u, uploadRoute+"notes%2Fgarden%20plan.md?scope=ada", guide)
	assert.Equal(t, []any{ingest.Stored, 2, []string{"notes/garden plan.md"}}, []any{first.Status, first.Added, first.Documents})
	assert.Equal(t, "notes/garden plan.md, Garden > Compost", u.text(`SELECT metadata ->> 'cite' FROM recall('heap', 1, '{ada}')`))
	assert.Equal(t, ingest.Unchanged, ask[document.Result](u, uploadRoute+"notes%2Fgarden%20plan.md?scope=ada", guide).Status)

	status, events, err := u.send(uploadRoute+"notes/garden%20plan.md?scope=ada&stream=true", strings.Replace(guide, "weekly", "daily", 1))
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, status)
	assert.Regexp(t, `(?s)^event: progress\ndata: \{"done":\d,"total":2\}.*event: done\ndata: .*"chunks_superseded":1`, events)

	ask[document.Result](u, uploadRoute+"stock?scope=ada&format=csv&encoding=koi8-r", "crop,kilos\n\xd2\xcf\xd6\xd8,3\n")
	assert.Equal(t, "crop: рожь; kilos: 3\n", u.text(`SELECT text FROM read_document('stock', p_scopes => '{ada}')`))
	ask[document.Result](u, uploadRoute+"large.html?scope=bob", "<!--"+strings.Repeat("x", 2<<20)+"-->Past what is held in memory")

	page := ask[documentPage](u, "GET /api/v1/documents?scope=ada&limit=1", "")
	require.Len(t, page.Documents, 1)
	assert.Equal(t, "notes/garden plan.md", page.Documents[0].Name)
	page = ask[documentPage](u, "GET /api/v1/documents?scope=ada&cursor="+*page.NextCursor, "")
	require.Len(t, page.Documents, 1)
	assert.Equal(t, []any{"csv", (*string)(nil)}, []any{page.Documents[0].Format, page.NextCursor})
}

func TestABadUploadNamesItsCause(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	u.refused(uploadRoute+"a.md", "Words", 400, "no scope")
	u.refused(uploadRoute+"?scope=ada", "Words", 400, "cannot be a file's name")
	u.refused(uploadRoute+"id_rsa?scope=ada", "Words", 400, "keys or passwords")
	u.refused(uploadRoute+"a.md?scope=ada&date_order=soon", "Words", 400, "no date order")
	u.refused(uploadRoute+"a.md?scope=ada", " \n", 422, "has no text")
	u.refused(uploadRoute+"a.png?scope=ada&stream=true", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x01", 422, "it is a picture")
	u.refused("GET /api/v1/documents?scope=ada&cursor=AA", "", 400, "not a cursor")

	// The length alone is refused: the client waits for leave to send the body, and never gets it.
	request, err := http.NewRequest(http.MethodPut, u.url+"/api/v1/documents/a.txt?scope=ada", strings.NewReader("unsent"))
	require.NoError(t, err)
	request.Header.Set("Expect", "100-continue")
	request.ContentLength = format.MaxFileBytes + 1
	response, err := u.client().Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	assert.Empty(t, ask[documentPage](u, "GET /api/v1/documents?scope=ada", "").Documents)
}

func TestAGoProgramUploadsAFile(t *testing.T) {
	t.Parallel()
	client := document.New(newHTTPUser(t).pool)
	var progress string
	result, err := client.Upload(t.Context(), document.File{
		Scope: "ada", Name: "rota.csv", Content: strings.NewReader("day,cook\nMon,Ada\n"),
		Progress: func(done, total int) { progress = fmt.Sprint(done, " of ", total) },
	})
	require.NoError(t, err)
	assert.Equal(t, []any{1, "1 of 1"}, []any{result.Added, progress})

	_, err = client.Upload(t.Context(), document.File{Scope: "ada", Name: "a.docx", Content: strings.NewReader("Not Word's")})
	require.ErrorIs(t, err, db.ErrInvalid)
	require.ErrorContains(t, err, "a.docx was not stored: it is damaged")
	listed, err := client.List(t.Context(), "ada")
	require.NoError(t, err)
	require.Len(t, listed, 1)
	assert.Equal(t, "rota.csv", listed[0].Name)
}
