package format

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

const session = "3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c.jsonl"

// reading is a Sink that keeps everything.
type reading struct {
	documents []Document
	chunks    []Chunk
	notes     []string
}

func (r *reading) Begin(document Document) error {
	r.documents = append(r.documents, document)
	return nil
}

func (r *reading) Add(chunk Chunk) error {
	r.chunks = append(r.chunks, chunk)
	return nil
}

func (r *reading) Note(message string) { r.notes = append(r.notes, message) }

// shown writes each chunk as "[place] content".
func (r *reading) shown() (shown []string) {
	for _, chunk := range r.chunks {
		label := chunk.Place
		if chunk.Speaker != "" {
			label = chunk.Speaker + " " + chunk.At.Format(time.DateTime)
		}
		shown = append(shown, fmt.Sprintf("[%s] %s", label, chunk.Content))
	}
	return shown
}

func (r *reading) text() string {
	var text strings.Builder
	for _, chunk := range r.chunks {
		text.WriteString(chunk.Content + chunk.Gap)
	}
	return text.String()
}

func source(name, data string) Source {
	return Source{Name: name, Data: io.NewSectionReader(strings.NewReader(data), 0, int64(len(data)))}
}

func try(t testing.TB, source Source) (*reading, error) {
	t.Helper()
	var reader Reader
	var found reading
	err := reader.Read(t.Context(), source, &found)
	require.NoError(t, reader.Close())
	return &found, err
}

func read(t testing.TB, name, data string) *reading {
	t.Helper()
	found, err := try(t, source(name, data))
	require.NoError(t, err)
	return found
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
}

func encoded(t testing.TB, as encoding.Encoding, text string) string {
	t.Helper()
	data, err := as.NewEncoder().String(text)
	require.NoError(t, err)
	return data
}

var samples = map[string][]string{
	"guide.md": {
		"[] ---\ntitle: Allotment guide\n---",
		"[Allotment > Watering] # Allotment\n\n## Watering\n\nWater the tomatoes at dawn, never at noon. The café by the gate lends cans for £1.\n\n" +
			"```sh\n# not a heading\nopen --tap north\n```",
		"[Allotment > Compost] Compost\n-------\n\nTurn the heap every second week – it should feel like a wrung-out sponge.",
	},
	"letter.txt": {"[lines 1-4] Dear Zoë,\n\nThe ferry leaves Tórshavn at nine.\nBring the “good” boots."},
	"pump.py":    {"[lines 1-7] \"\"\"Drives the café's pump.\"\"\"\n\n\ndef litres_needed(area: float) -> float:\n    depth = 2.5\n\n    return area * depth"},
	"page.html": {
		"[] Bees",
		"[Keeping bees] # Keeping bees\n\nA hive needs shade & water, near the café.",
		"[Keeping bees > Harvest] ## Harvest\n\n- Smoke first\n- Lift slowly\n\nMonth | Kilos\nJune | 12\n\nif full:\n    spin()",
	},
	"people.csv": {"[rows 1-3] name: Zoë; city: Tórshavn; joined: 2024-03-14; share: 12.5; note: likes tea, not coffee\n" +
		"name: Ade; city: Lagos; joined: 2023-11-02; share: 7.25\n" +
		"name: René; city: Québec; joined: 2022-07-30; share: 30.75; note: says \"bonjour\""},
	"orders.json": {"[shop] shop: Café Nord\norders.id: 12345678901234567890\norders.item: rye bread\norders.paid: true\n\n" +
		"orders.id: 2\norders.item: crème brûlée\norders.tags: cold\norders.tags: sweet"},
	"events.jsonl": {"[records 1-2] event: frost\nwhere.bed: north\nlow: -2.5\n\nevent: first crocus\nseen_by: Zoë"},
	session: {
		"[user 2025-03-01 10:00:00] Why does the café's checkout time out?",
		"[assistant 2025-03-01 10:00:09] The connection pool holds only two connections.",
	},
	"conversations.json": {
		"[user 2025-03-01 10:01:00] Why is my bâtard flat?",
		"[assistant 2025-03-01 10:01:20] It is overproofed.",
		"[user 2024-03-01 10:00:00] Name a kite.",
	},
}

// savedVariously gives a text as different programs save it, and in Windows-1252 if it fits that.
func savedVariously(t *testing.T, text string) map[string]string {
	variants := map[string]string{
		"as it is":         text,
		"BOM":              "\ufeff" + text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"no last newline":  strings.TrimSuffix(text, "\n"),
		"padded with NULs": text + strings.Repeat("\x00", 100),
		"UTF-16":           encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text),
	}
	if narrow, err := charmap.Windows1252.NewEncoder().String(text); err == nil {
		variants["Windows-1252"] = narrow
	}
	return variants
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for name, want := range samples {
		text := sample(t, name)
		assert.Subset(t, []string{"these were left out: pictures"}, read(t, name, text).notes, name)
		assert.Equal(t, want, read(t, strings.ToUpper(name), text).shown(), name)
		for variant, data := range savedVariously(t, text) {
			assert.Equal(t, want, read(t, name, data).shown(), "%s, %s", name, variant)
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	t.Parallel()
	assert.Equal(t, samples[session], read(t, session, strings.NewReplacer("01T", "01 ", ".000Z", "+0000").Replace(sample(t, session))).shown())
	assert.Equal(t, samples["conversations.json"], read(t, "a.json", strings.ReplaceAll(sample(t, "conversations.json"), ".0,", "000,")).shown())
	assert.Equal(t, samples["orders.json"], read(t, "a.jsonl", sample(t, "orders.json")).shown())
}

func TestOtherEncodings(t *testing.T) {
	t.Parallel()
	const russian, kanji = "Съешь ещё этих мягких французских булок", "<p>緑茶を毎朝飲みます</p>"
	file := source("a.txt", encoded(t, charmap.Windows1251, russian))
	assert.Contains(t, read(t, "a.txt", encoded(t, charmap.Windows1251, russian)).notes[0], "line 1 was read as Windows-1252")
	file.Encoding = "windows-1251"
	found, err := try(t, file)
	require.NoError(t, err)
	assert.Equal(t, russian, found.text())

	const declared = `<meta charset="Shift_JIS">` + kanji
	assert.Equal(t, []string{"[] 緑茶を毎朝飲みます"}, read(t, "a.html", encoded(t, japanese.ShiftJIS, declared)).shown())

	mixed := read(t, "a.txt", "Zoë"+strings.Repeat("\n", 300)+"caf\xe9")
	assert.Equal(t, "caf\ufffd", strings.Fields(mixed.text())[1])
	assert.Contains(t, mixed.notes[0], "line 301 has a character that could not be decoded")
}

func TestTables(t *testing.T) {
	t.Parallel()
	const want = "[rows 1-2] item: rye, dark; price: 1,5\nitem: oat; price: 2,5"
	for name, data := range map[string]string{
		"commas":          "item,price\n\"rye, dark\",\"1,5\"\noat,\"2,5\"\n",
		"semicolons":      "item;price\nrye, dark;1,5\noat;2,5\n",
		"tabs":            "item\tprice\nrye, dark\t1,5\noat\t2,5\n",
		"named delimiter": "sep=;\nitem;price\nrye, dark;1,5\noat;2,5\n",
		"empty and spare": "\nitem;price;\n;;\nrye, dark;1,5;\n\nitem;price;\n oat ; 2,5;\n",
	} {
		found := read(t, "a.csv", data)
		assert.Equal(t, []string{want}, found.shown(), name)
		assert.Empty(t, found.notes, name)
	}
	for _, title := range []string{"Bakery prices\n\n", "Bakery prices;\n;\n"} {
		found := read(t, "a.csv", title+"item;price\nrye, dark;1,5\noat;2,5\n")
		assert.Equal(t, []string{"[] Bakery prices", want}, found.shown())
		assert.Contains(t, found.notes[0], "line 1 was taken for a title")
	}
	assert.Equal(t, []string{"[rows 1-2] rye; 3\noat; 4"}, read(t, "a.csv", "rye,3\noat,4\n").shown())
	assert.Equal(t, []string{"[row 1] crop: rye; 2024: 3"}, read(t, "a.csv", "crop,2024\nrye,3\n").shown())
}

func TestDamageIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, data, kept, note string }{
		{"a.csv", "a,b,c\nx,y,z\nx,y,z\nx,", "c: z", "not 3 on line 4"},
		{"a.jsonl", "{\"a\": \"whole\"}\n{\"a\": \"cu", "a: whole", "last line, 2, is cut off"},
		{"a.jsonl", "{\"a\": 1}\noops\n{\"a\": \"after\"}\n", "a: after", "line 2 could not be read"},
		{"a.jsonl", "{\"low\": NaN}\n{\"low\": 1}\n", "NaN", "kept as plain text"},
		{"a.csv", "Who,,Where,\nname,age,city,zip\nAde,3,Lagos,1\n", "name: Ade; age: 3; city: Lagos", "line 2 was taken for the header"},
		{session, strings.ReplaceAll(sample(t, session), ".000Z", ""), "two connections", "no readable timestamp"},
		{"a.json", `{"a": ["half`, "half", "it is cut off"},
		{"a.json", "{\n// why\n\"a\": 1}", "// why", "not valid JSON"},
		{"a.json", strings.Repeat("[", 1000) + `"deep"`, "deep", "nested more than"},
		{"a.txt", strings.Repeat("绿", 99) + "\xe8\x8c", "绿", "could not be decoded"},
		{"a.html", "<p>before<nav>after", "before", "<nav> is never closed"},
		{session, sample(t, session) + `{"type":"user","mess`, "two connections", "is cut off"},
	} {
		found := read(t, c.name, c.data)
		assert.Contains(t, found.text(), c.kept, c.data)
		assert.Contains(t, strings.Join(found.notes, "\n"), c.note, c.data)
	}
	_, err := try(t, source("conversations.json", sample(t, "conversations.json")[:1300]))
	require.ErrorContains(t, err, "conversation 2 cannot be read: it is cut off")
	_, err = try(t, source("photo.txt", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x01"))
	require.ErrorIs(t, err, errBinary)
	_, err = try(t, Source{Name: "huge.txt", Data: io.NewSectionReader(nil, 0, MaxFileBytes+1)})
	require.ErrorContains(t, err, "limit of 512 MiB")
}

func TestConversationsAreNamedByTheirIDs(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []Document{{Name: "claude-code/3f2a9c1e-7b4d-4e8a-9c55-0d1e2f3a4b5c", Label: "Claude Code session 3f2a9c1e", Format: ClaudeCode, Directory: "/srv/shop"}},
		read(t, "/backup/"+session, sample(t, session)).documents)
	want := []Document{
		{Name: "chatgpt/c1", Label: "ChatGPT: Sourdough", Format: "chatgpt", Member: "conversations-000.json"},
		{Name: "chatgpt/c2", Label: "ChatGPT: untitled", Format: "chatgpt", Member: "conversations-000.json"},
	}
	assert.Equal(t, want, read(t, "export.zip", archive(t, "chat.html", "<p>", "conversations-000.json", sample(t, "conversations.json"))).documents)

	key := "-----BEGIN RSA " + `PRIVATE KEY-----\n` + strings.Repeat("MIIE", 16) + `\n-----END RSA PRIVATE KEY-----`
	assert.Contains(t, read(t, session, strings.Replace(sample(t, session), "only two", key, 1)).text(), "holds [a private key, left out] connections")
}
