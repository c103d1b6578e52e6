package format

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// claiming is a zip whose one file says that it unpacks to size.
func claiming(t *testing.T, name string, size uint64) string {
	var data bytes.Buffer
	files := zip.NewWriter(&data)
	_, err := files.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: size})
	require.NoError(t, err)
	require.NoError(t, files.Close())
	return data.String()
}

func TestAZipKeepsWhatCanBeRead(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("A sentence that fills the file.\n\n", maxRecordedBytes/30)
	found := read(t, "a.zip", archive(t,
		`notes\plan.md`, "# Plan", "__MACOSX/notes/._plan.md", "x", "photo.jpg", "x", "id_rsa", "key", "../long.txt", long,
		"broken.docx", archive(t, "word/document.xml", "<p><t>Half</t></p><p>"), "one.zip", archive(t, "two.zip", archive(t, "deep.txt", "Deep"))))
	assert.Equal(t, long+"# Plan", found.text())
	assert.Equal(t, []Document{{Format: "text", Member: "long.txt"}, {Format: "markdown", Member: "notes/plan.md"}}, found.documents)
	require.Len(t, found.notes, 4)
	for i, cause := range []string{"broken.docx was left out: its part word/document.xml cannot be read: it is cut off", "id_rsa was left out",
		"two.zip: it is a zip in a zip in a zip", "left out: pictures"} {
		assert.Contains(t, found.notes[i], cause)
	}
}

func TestAZipBombIsRefusedBeforeAnyOfItIsRead(t *testing.T) {
	t.Parallel()
	half := claiming(t, "a.txt", MaxFileBytes/2+1)
	for name, data := range map[string]string{
		"flat.zip":   claiming(t, "a.txt", MaxFileBytes+1),
		"nested.zip": archive(t, "a.txt", "First", "b.zip", half, "c.zip", half),
		"a.xlsx":     claiming(t, workbookPart, MaxFileBytes+1),
		"a.pptx":     claiming(t, presentationPart, MaxFileBytes+1),
		"a.epub":     claiming(t, containerPart, MaxFileBytes+1),
	} {
		found, err := try(t, source(name, data))
		require.ErrorIs(t, err, errUnpacksTooLarge, name)
		assert.Empty(t, found.chunks)
	}
}

func TestAFileThatYieldsNothingSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ data, cause string }{
		"a.odt":      {archive(t, "mimetype", "application/vnd.oasis.opendocument.text", "content.xml", "<p>x</p>"), "save it as .docx"},
		"a.jar":      {archive(t, "a.txt", "x"), "--format zip"},
		"a.xls":      {compoundMagic, "save it as .xlsx"},
		"a.xlsx":     {compoundMagic, "encrypted"},
		"a.svg":      {"<svg/>", "drawing"},
		"photos.zip": {archive(t, "a.jpg", "x"), "only what cannot be kept: pictures"},
		"scan.docx":  {archive(t, "word/document.xml", "<p><blip/></p>"), "only what cannot be kept: pictures"},
		"a.epub": {archive(t, containerPart, `<rootfile full-path="p.opf"/>`, "p.opf", `<p><item id="a" href="a%20b.html"/><itemref idref="a"/></p>`,
			"a b.html", "x", "META-INF/encryption.xml", `<CipherReference URI="a%20b.html"/>`), "DRM"},
	} {
		_, err := try(t, source(name, c.data))
		require.Error(t, err, name)
		assert.Contains(t, causeOf(err), c.cause, name)
	}
}
