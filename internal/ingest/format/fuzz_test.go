package format

import (
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// requireStorable holds any chunk, of any input, to what the brain accepts.
func requireStorable(t *testing.T, found *reading) {
	t.Helper()
	require.True(t, len(found.chunks) == 0 || len(found.documents) > 0)
	for _, chunk := range found.chunks {
		all := chunk.Content + chunk.Gap + chunk.Place
		require.True(t, utf8.ValidString(all) && !strings.Contains(all, "\x00"), "%q", all)
		require.False(t, isBlank(chunk.Content))
		require.True(t, isBlank(chunk.Gap), "%q", chunk.Gap)
		require.LessOrEqual(t, len(chunk.Content), minChunk+maxBlock)
	}
}

// FuzzFormats reads every input in every format but PDF, whose parser is PDFium's.
func FuzzFormats(f *testing.F) {
	for name := range samples {
		f.Add(sample(f, name))
	}
	for _, sample := range exportSamples {
		f.Add(sample.data)
	}
	for _, seed := range []string{
		`{\rtf1{\fonttbl{\f0 Symbol;}}\u0?\intbl a\cell\row{\footnote\'00}}`, "[1/2/24, 3:04] a: b\n", "<math><mfrac/><table><td rowspan=0>",
		"", "\xff\xfe\x00", "sep=;\n\"", `{"\u0000": "\u0000\ud800"}`, "<h1><table><td><h2>&#0;</pre>", strings.Repeat("绿", 1000), "#\n=\n>\t#",
		`[{"current_node": "a", "mapping": {"a": {"parent": "a", "message": {"create_time": 1e300, "author": {"role": "user"}, "content": {"parts": ["loop"]}}}}}]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		for _, name := range slices.DeleteFunc(Names(), func(name string) bool { return name == "pdf" }) {
			file := source("a", data)
			file.Format = name
			found, err := try(t, file)
			requireStorable(t, found)
			if err == nil && (name == "text" || name == "code" || name == "markdown") && !strings.Contains(found.text(), dataMark) {
				requireNoWordLost(t, file, found)
			}
		}
	})
}

func requireNoWordLost(t *testing.T, from Source, found *reading) {
	t.Helper()
	text, err := (&file{Source: from, cutter: &cutter{sink: discard{}}, ctx: t.Context()}).text()
	require.NoError(t, err)
	whole, err := io.ReadAll(text)
	require.NoError(t, err)
	require.Equal(t, squeeze(string(whole)), squeeze(found.text()))
}

// FuzzOffice gives the same XML as every part of a document, a workbook and a presentation.
func FuzzOffice(f *testing.F) {
	f.Add(wordSample)
	f.Add(`<r><txbxContent/><tbl/></r>`)
	f.Add(`<tr><tc><tr><outlineLvl val="8"/><t>a</t></tr></tc></tr><p><pStyle val="Heading9"/><t>b</t></p>`)
	f.Add(`<sheet name="a" r:id="1"/><numFmt numFmtId="0" formatCode="[$€]0.0%"/><xf numFmtId="0"/><si><t>_x0000_</t></si>
		<row><c t="s"><v>0</v></c><c r="C1"><v>1</v></c></row><row><c><f>A1</f></c></row><mergeCell ref="A1:B2"/><comment ref="A1"><t>a</t></comment>`)
	f.Add(`<sldId r:id="1"/><ph type="title"/><txBody><p><buAutoNum/><oMath><f><t>1</t></f><rad/></oMath></p></txBody><cm><text>a</text></cm>
		<ser><cat><pt><v>a</v></pt></cat><val><pt><v>1</v></pt></val></ser>`)
	const links = `<r><Relationship Id="1" Target="a.xml"/><Relationship Id="2" Type="comments" Target="b.xml"/><Relationship Id="3" Type="chart" Target="charts/a.xml"/></r>`
	f.Fuzz(func(t *testing.T, part string) {
		for folder, names := range map[string][]string{
			"word/": {"document", "styles", "numbering", "comments", "header1"}, "xl/": {"workbook", "styles", "sharedStrings", "a", "b"},
			"ppt/": {"presentation", "a", "b", "charts/a"},
		} {
			pairs := []string{folder + "_rels/" + names[0] + ".xml.rels", links, folder + "_rels/a.xml.rels", links}
			for _, name := range names {
				pairs = append(pairs, folder+name+".xml", part)
			}
			found, _ := try(t, source("a", archive(t, pairs...)))
			requireStorable(t, found)
		}
	})
}
