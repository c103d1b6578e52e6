package format

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"codeberg.org/go-pdf/fpdf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// archive zips pairs of a name and its content.
func archive(t testing.TB, pairs ...string) string {
	t.Helper()
	var data bytes.Buffer
	files := zip.NewWriter(&data)
	for pair := range slices.Chunk(pairs, 2) {
		file, err := files.Create(pair[0])
		require.NoError(t, err)
		_, err = io.WriteString(file, pair[1])
		require.NoError(t, err)
	}
	require.NoError(t, files.Close())
	return data.String()
}

const wordSample = `<w:document xmlns:w="w" xmlns:mc="mc"><w:body>
	<w:p><w:pPr><w:pStyle w:val="berschrift1"/></w:pPr><w:r><w:t>Lease</w:t></w:r></w:p>
	<w:p><w:r><w:t xml:space="preserve">Rent is </w:t></w:r><w:del><w:r><w:delText>800</w:delText></w:r></w:del><w:ins><w:r><w:t>900 €</w:t></w:r></w:ins></w:p>
	<w:p><w:pPr><w:outlineLvl w:val="1"/></w:pPr><w:r><w:t>Pets</w:t></w:r></w:p>
	<w:p><w:pPr><w:numPr/></w:pPr><mc:Choice><w:t>One cat</w:t></mc:Choice><mc:Fallback><w:t>One cat</w:t></mc:Fallback></w:p>
	<w:tbl><w:tr><w:tc><w:p><w:r><w:t>Dogs</w:t></w:r></w:p></w:tc><w:tc><w:p><w:r><w:t>no</w:t></w:r></w:p></w:tc></w:tr></w:tbl>
</w:body></w:document>`

func TestDOCX(t *testing.T) {
	t.Parallel()
	data := archive(t, "word/footnotes.xml", `<footnotes><footnote><p><r><t>Due monthly.</t></r></p></footnote></footnotes>`, "word/document.xml", wordSample,
		"word/styles.xml", `<styles><style styleId="berschrift1"><name val="heading 1"/></style></styles>`)
	assert.Equal(t, []string{"[Lease] # Lease\n\nRent is 900 €", "[Lease > Pets] ## Pets\n\n- One cat\n\nDogs | no", "[Notes] # Notes\n\nDue monthly."},
		read(t, "LEASE.DOCX", data).shown())

	for cause, data := range map[string]string{
		"unpacks past the limit": claiming(t, "word/document.xml", MaxFileBytes+1), "cut off": data[:len(data)/2], "encrypted": "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
		"nested too deeply": archive(t, "word/document.xml", strings.Repeat("<p>", 2000)),
	} {
		_, err := try(t, source("a.docx", data))
		require.ErrorContains(t, err, cause)
	}
}

func TestADocumentGivesItsTitle(t *testing.T) {
	t.Parallel()
	titled := func(title string) string {
		return pdfOf(t, func(pdf *fpdf.Fpdf) { pdf.SetTitle(title, true) }, "Words")
	}
	const page = "<title>Bees &amp; hives.</title><p>Words"
	var reader Reader
	defer func() { require.NoError(t, reader.Close()) }()
	for _, c := range []struct{ name, data, want string }{
		{"a.html", page, "Bees & hives."},
		{"a.html", "<p>Dear Bo<p>Words", ""},
		{"a.zip", archive(t, "a.html", page, "b.txt", "Words"), ""},
		{"a.eml", "From: a@example.org\nContent-Type: text/html; name=a.html\n\n" + page, ""},
		{"a.docx", archive(t, "word/styles.xml", `<s><style styleId="Titel"><name val="Title"/></style></s>`,
			"word/document.xml", `<d><p><r><t>Draft</t></r></p><p><pPr><pStyle val="Titel"/></pPr><r><t>Bees</t></r></p></d>`), "Bees"},
		{"a.pptx", archive(t, presentationPart, `<sldId r:id="1"/>`, "ppt/_rels/presentation.xml.rels", `<Relationship Id="1" Target="1.xml"/>`,
			"ppt/1.xml", `<sp><ph type="ctrTitle"/><txBody><p><r><t>Bees</t></r></p></txBody></sp>`), "Bees"},
		{"a.pdf", titled("Bées"), "Bées"},
		{"a.pdf", titled("Microsoft Word - draft3.doc"), ""},
	} {
		var found reading
		require.NoError(t, reader.Read(t.Context(), source(c.name, c.data), &found))
		assert.Equal(t, c.want, found.chunks[len(found.chunks)-1].Title, c.name)
	}
}

// pdfOf has a page for each text. An empty one gets a picture of sorts instead.
func pdfOf(t *testing.T, protect func(*fpdf.Fpdf), pages ...string) string {
	pdf := fpdf.New("P", "mm", "A4", "")
	if protect != nil {
		protect(pdf)
	}
	pdf.SetFont("Helvetica", "", 12)
	for _, text := range pages {
		pdf.AddPage()
		pdf.Rect(10, 100, 50, 50, "F")
		pdf.MultiCell(0, 6, pdf.UnicodeTranslatorFromDescriptor("")(text), "", "L", false)
	}
	var data bytes.Buffer
	require.NoError(t, pdf.Output(&data))
	return data.String()
}

func TestPDF(t *testing.T) {
	t.Parallel()
	var reader Reader
	defer func() { require.NoError(t, reader.Close()) }()
	whole := pdfOf(t, nil, "The café opens\nat nine.", "", "Closed on Mondays.")
	for cause, data := range map[string]string{
		"probably scanned": pdfOf(t, nil, "", ""),
		"it is encrypted":  pdfOf(t, func(pdf *fpdf.Fpdf) { pdf.SetProtection(0, "open sesame", "owner") }, "Secret"),
		"damaged or cut":   whole[:200],
		"is not a PDF":     "<html>Sign in to download</html>",
	} {
		require.ErrorContains(t, reader.Read(t.Context(), source("a.pdf", data), &reading{}), cause)
	}

	var found, unprintable reading
	require.NoError(t, reader.Read(t.Context(), source("download", whole), &found))
	assert.Equal(t, []string{"[page 1] The café opens\nat nine.", "[page 3] Closed on Mondays."}, found.shown())
	assert.Equal(t, []string{"there is no text on page 2, which may be scanned"}, found.notes)
	require.NoError(t, reader.Read(t.Context(), source("a.pdf", pdfOf(t, func(pdf *fpdf.Fpdf) { pdf.SetProtection(0, "", "owner") }, "Opens freely")), &unprintable))
	assert.Equal(t, []string{"[page 1] Opens freely"}, unprintable.shown())
}
