package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func assertReads(t *testing.T, name string, wrap func(string) string, cases map[string]string) {
	t.Helper()
	for data, want := range cases {
		assert.Equal(t, want, strings.TrimSpace(read(t, name, wrap(data)).text()), data)
	}
}

func asItIs(data string) string { return data }

func TestHTMLKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	assertReads(t, "a.html", asItIs, map[string]string{
		"2<sup>n+1</sup>, 2<sup>3</sup>4, 101<sub>2</sub>, x<sub>max</sub>, 3<sup>rd</sup>, Acme<sup>®</sup>": "2^(n+1), 2^(3)4, 101₂, x_max, 3rd, Acme®",
		"1<sup>1</sup>&frasl;<sub>2</sub> cups":                                                                        "1 1/2 cups",
		`1990<sup><a href="#c">[2]</a></sup> or 7<a href="#d"><sup>3</sup></a> <a href="#e">here</a>`:                  "1990[2] or 7[3] here",
		`<style>.c1{text-decoration:line-through}</style><span class="c1">9 <span>or</span> 8</span> 7`:                "~~9 or 8~~ 7",
		`<ul><li style="text-decoration: line-through">milk<li>bread</ul>`:                                             "- ~~milk~~\n- bread",
		`<a href="#a">10<sup>5</sup> cells</a>`:                                                                        "10^5 cells",
		`<p>10<sup>5<p>on`:                                                                                             "10^5\n\non",
		`<ol start=3 type=I><li>a<ul><li>b</ul><li value=9>c</ol>`:                                                     "III. a\n\n- b\n\nIX. c",
		`<table><tr><th colspan=3>Rota<tr><td colspan=2>Ada<td rowspan=2>Bo<tr><td>Cy</table>`:                         "Rota\nAda | Ada | Bo\nCy | | Bo",
		`<table><tr><td><h1>News</h1>Some<td>words</table>`:                                                            "# News\n\nSome\nwords",
		`Name <input value=Ada><input type=hidden value=x><input type=checkbox checked>Pets`:                           "Name Ada [x] Pets",
		`City<select><option>Leeds<option selected>York<option>Hull</select>`:                                          "City York",
		`<math><semantics><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation>x</annotation></semantics></math> a&shy;part`: "1/2 apart",
	})
}

func TestWordKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	const lists = `<n><abstractNum abstractNumId="0">
		<lvl ilvl="0"><start val="1"/><numFmt val="upperRoman"/><pStyle val="Article"/><lvlText val="Article %1"/></lvl>
		<lvl ilvl="1"><start val="1"/><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl></abstractNum>
		<abstractNum abstractNumId="1"><lvl ilvl="0"><numFmt val="bullet"/><lvlText val="☒"/></lvl><lvl ilvl="1"><numFmt val="bullet"/><lvlText val="☐"/></lvl></abstractNum>
		<num numId="3"><abstractNumId val="1"/></num>
		<num numId="1"><abstractNumId val="0"/></num>
		<num numId="2"><abstractNumId val="0"/><lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num></n>`
	const styles = `<s><style styleId="Article"><pPr><numPr><numId val="1"/></numPr></pPr></style><style styleId="Up"><rPr><vertAlign val="superscript"/></rPr></style>
		<style styleId="Loop"><basedOn val="Loop"/></style></s>`
	item := func(list, level int) string {
		return fmt.Sprintf(`<p><pPr><numPr><ilvl val="%d"/><numId val="%d"/></numPr></pPr><r><t>x</t></r></p>`, level, list)
	}
	const article = `<p><pPr><pStyle val="Article"/></pPr><r><t>x</t></r></p>`
	assertReads(t, "a.docx", func(body string) string {
		return archive(t, "word/document.xml", "<d>"+body+"</d>", "word/numbering.xml", lists, "word/styles.xml", styles)
	}, map[string]string{
		item(3, 0) + item(3, 1): "- [x] x\n\n- [ ] x",
		article + item(1, 1) + item(1, 1) + article + item(1, 1) + item(2, 0) + item(0, 0):                                                                   "Article I x\n\nI(a) x\n\nI(b) x\n\nArticle II x\n\nII(a) x\n\nArticle I x\n\nx",
		`<p><pPr><pStyle val="Loop"/><rPr><strike/></rPr></pPr><r><rPr><strike val="0"/></rPr><t>10</t></r><r><rPr><rStyle val="Up"/></rPr><t>5</t></r></p>`: "10^5",
		`<p><r><t>5 </t><sym font="Symbol" char="F06D"/><t>g</t></r><r><rPr><vanish/></rPr><t>draft</t></r></p>`:                                             "5 μg",
		`<p><r><fldChar><ffData><checkBox><default val="0"/><checked/></checkBox></ffData></fldChar><t> Pets</t></r></p>`:                                    "[x] Pets",
		`<p><r><t>Be</t></r><r><drawing><txbxContent><p><r><t>Box</t></r></p></txbxContent></drawing></r><r><t>fore</t></r></p>`:                             "Box\n\nBefore",
	})
}

func TestRTFKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	const header = `{\rtf1\ansi\ansicpg1251\deff0{\fonttbl{\f0 Arial;}{\f1\fcharset128 Gothic;}{\f2\fcharset2 Symbol;}}{\*\generator Pen;}`
	assertReads(t, "a.doc", func(body string) string { return header + body + "}" }, map[string]string{
		`\'f7\'e0\'e9 {\f1\'97\'ce\'92\'83} 5 {\f2 m}g`:                        "чай 緑茶 5 μg",
		`\u233?\uc2\u-10179??\u-8704\'3f\'3f \{a\}\` + "\nb":                   "é😀 {a}\n\nb",
		`caf\u233? and café`:                                                   "café and café",
		`{\pict\pngblip 89504e47}{\pict\bin3 }}}}Fee {\deleted 40}55`:          "Fee 55",
		`{\field{\*\fldinst HYPERLINK "x"}{\fldrslt site}} 10\super 5\plain .`: "site 10^5.",
	})
	assert.Equal(t, "Plain words", read(t, "a.rtf", "Plain words").text())
	assert.Equal(t, []string{"it is cut off, and was read as far as it goes"}, read(t, "a.rtf", header+"Half").notes)
}

func TestHeadersAreToldFromRows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ data, want, note string }{
		{"Ada,Leeds\nBo,York\n", "Ada: Bo; Leeds: York", "line 1 was taken for the header, though"},
		{"Name,Ada Marsh\nBorn,1990-07-09\nRent,900\n", "Name; Ada Marsh\nBorn; 1990-07-09\nRent; 900", "labels and their values"},
		{"Name:,Ada\nCity:,York\nJob:,Roofer\n", "Name:; Ada\nCity:; York\nJob:; Roofer", "labels and their values"},
		{"key,value\nborn,1990-07-09\nrent,900\n", "key: born; value: 1990-07-09\nkey: rent; value: 900", ""},
		{"milk\nbread\n", "milk\nbread", "having no header"},
		{"rye,,3\noat,dark,4\n", "rye; ; 3\noat; dark; 4", "having no header"},
		{"crop,kilos\n,n/a\nrye,3\n", "kilos: n/a\ncrop: rye; kilos: 3", ""},
		{"time,heat\n(s),(°C)\n1,20\n", "time: 1 s; heat: 20 °C", "units"},
		{"crop,mass,note\n,kg,dry\nrye,3,a\n", "mass: kg; note: dry\ncrop: rye; mass: 3; note: a", "may belong to the header"},
		{"crop,2025-01-01\nrye,3\n", "crop: rye; 2025-01-01: 3", "taken for the header"},
		{",North,,South,\ncrop,H1,H2,H1,H2\nrye,1,2,3,4\n", "crop: rye; North H1: 1; North H2: 2; South H1: 3; South H2: 4", "second line"},
	} {
		found := read(t, "a.csv", c.data)
		assert.Equal(t, c.want+"\n", found.text(), c.data)
		assert.Contains(t, strings.Join(found.notes, "\n"), c.note, c.data)
		assert.Equal(t, c.note == "", len(found.notes) == 0, found.notes)
	}
}

func TestEncodedFilesAreLeftOut(t *testing.T) {
	t.Parallel()
	picture := "iVBORw0KGgo" + strings.Repeat("Ab3/", 40_000)
	wrapped := picture[:76] + "\n" + strings.Repeat(picture[76:152]+"\n", 50) + "Ab==\n"
	for _, c := range []struct{ name, data, want string }{
		{"a.md", "![a](data:image/png;base64," + picture + ") ends\nWord\n", "![a]([data left out]) ends\nWord"},
		{"a.md", `![a](data:image/svg+xml,%3Csvg%3E%3C/svg%3E)`, "![a]([data left out])"},
		{"a.txt", "Before\n" + wrapped + "After\n", "Before\n[data left out]\nAfter"},
		{"a.py", `png = "` + strings.ReplaceAll(wrapped, "\n", `\n`) + `"`, `png = "[data left out]\n"`},
		{"a.json", `{"png": "` + picture + `", "next": 1}`, "png: [data left out]\nnext: 1"},
		{"a.csv", "name,photo\nAda," + picture + "\n", "name: Ada; photo: [data left out]"},
	} {
		found := read(t, c.name, c.data)
		assert.Equal(t, c.want, strings.TrimSpace(found.text()))
		assert.Equal(t, []string{"these were left out: pictures or other files in base64"}, found.notes)
	}
	genes := strings.Repeat("ACGT", 2000)
	assert.Equal(t, genes, read(t, "a.txt", genes).text())
}

func TestHyphensAtALinesEnd(t *testing.T) {
	t.Parallel()
	for broken, want := range map[string]string{
		"apart|ment": "apartment", "long|er": "longer", "self|made": "self-made", "Anne|Marie": "Anne-Marie", "COVID|19": "COVID-19",
		"INTER|NATIONAL": "INTERNATIONAL", "state-of|the-art": "state-of-the-art", "co-op, co|op": "co-op, co-op", "email, e|mail": "email, email",
	} {
		mended, _ := vocabulary{}.mend(strings.ReplaceAll(broken, "|", lineEndHyphen))
		assert.Equal(t, want, mended)
	}
}
