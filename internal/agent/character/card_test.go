package character

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func sampleCard(t testing.TB) []byte {
	t.Helper()
	card, err := os.ReadFile("testdata/card.json")
	require.NoError(t, err)
	return card
}

// picture returns a real PNG, with one more chunk before its end.
func picture(t testing.TB, kind, body string) []byte {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1))))
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), kind+body...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
	return slices.Insert(file.Bytes(), file.Len()-12, chunk...)
}

func deflate(t testing.TB, text string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.String()
}

func TestACardReadsTheSameHoweverItWasSaved(t *testing.T) {
	card := sampleCard(t)
	encoded := base64.StdEncoding.EncodeToString(card)
	as := func(to encoding.Encoding) []byte {
		saved, err := to.NewEncoder().Bytes(card)
		require.NoError(t, err)
		return saved
	}
	for name, file := range map[string][]byte{
		"JSON": card, "a BOM": as(unicode.UTF8BOM), "Windows-1252": as(charmap.Windows1252),
		"UTF-16":          as(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"CRLF":            []byte(strings.NewReplacer("\n", "\r\n", `\n`, `\r\n`).Replace(string(card))),
		"no-break spaces": bytes.ReplaceAll(card, []byte(" runs "), []byte("\u00a0runs\u00a0")),
		"version 1":       card[bytes.LastIndex(card, []byte("{\n")):bytes.LastIndexByte(card, '}')],
		"tEXt":            picture(t, "tEXt", "chara\x00"+encoded), "zTXt": picture(t, "zTXt", "chara\x00\x00"+deflate(t, encoded)),
		"iTXt": picture(t, "iTXt", "ccv3\x00\x00\x00\x00\x00"+string(card)),
	} {
		got, err := parseCard(file)
		require.NoError(t, err, name)
		assert.Empty(t, got.Unused, name)
		assert.Equal(t, []Belief{
			{Category: "identity", Content: "Zoë runs a café by the harbour.\nShe has known Sam for years."},
			{Category: "identity", Content: "Personality: Wry and observant."},
			{Category: "voice", Content: "A sample of how I greet: The usual?"},
		}, got.Beliefs(got.Name, "Sam"), name)
	}
}

func TestABadCardSaysWhy(t *testing.T) {
	whole := picture(t, "tEXt", "chara\x00e30=")
	for want, file := range map[string][]byte{
		"neither a JSON object nor a PNG": []byte("\xff\xd8\xff\xe0"),
		"is empty":                        nil,
		"line 2 is not valid JSON":        []byte("{\n\"name\": }"),
		`"data.name" cannot be a JSON`:    []byte(`{"data": {"name": 7}}`),
		`no "name"`:                       whole,
		`no "description"`:                []byte(`{"name": "A"}`),
		"not chara_card_v2":               []byte(`{"spec": "lorebook_v3"}`),
		"the limit is 65536":              []byte(`{"description": "` + strings.Repeat("x", 70000) + `"}`),
		"holds no card":                   picture(t, "tEXt", "Comment\x00Hello"),
		"cut short":                       whole[:len(whole)-20],
		"damaged":                         bytes.Replace(whole, []byte("e30="), []byte("e31="), 1),
		"unpacks to more":                 picture(t, "zTXt", "chara\x00\x00"+deflate(t, strings.Repeat("A", maxFileBytes+1))),
	} {
		_, err := parseCard(file)
		require.ErrorContains(t, err, want)
	}
}

func TestALongDescriptionIsCutBetweenLines(t *testing.T) {
	text := strings.TrimSpace(strings.Repeat(strings.Repeat("word ", 79)+"end\n", 5))
	cut := passages(text)
	assert.Len(t, cut, 3)
	assert.Equal(t, text, strings.Join(cut, "\n"))
}

func FuzzParseCard(f *testing.F) {
	f.Add(sampleCard(f))
	f.Add(picture(f, "iTXt", "chara\x00\x01\x00\x00\x00"+deflate(f, string(sampleCard(f)))))
	f.Fuzz(func(t *testing.T, file []byte) {
		if card, err := parseCard(file); err == nil {
			assert.NotEmpty(t, card.Name)
			assert.NotEmpty(t, card.Identity)
			assert.NotContains(t, strings.Join(card.Identity, ""), "\x00")
		}
	})
}

func zipOf(t testing.TB, name, content string) []byte {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	member, err := archive.Create(name)
	require.NoError(t, err)
	_, err = io.WriteString(member, content)
	require.NoError(t, errors.Join(err, archive.Close()))
	return file.Bytes()
}

func TestAVersion3Card(t *testing.T) {
	const card = `{"spec": "chara_card_v3", "data": {"name": "Margaret Ash", "nickname": "Meg", "scenario": "{{// only\na note}}",
		"description": "<char> is {{random:calm\\, mostly,calm\\, mostly}}{{// for {{user}}: {{roll:6}} }}.{{comment: x}}{{hidden_key:y}} ` +
		`{{PICK::{{char}}::{{char}}}} keeps {{roll:d1}} {{reverse:tac}}."}}`
	older := picture(t, "tEXt", "chara\x00"+`{"name": "Old", "description": "Backfilled"}`)
	newer := picture(t, "tEXt", "ccv3\x00"+base64.StdEncoding.EncodeToString([]byte(card)))
	const beforeText = 8 + 25 // the signature, and the header's chunk
	for name, file := range map[string][]byte{
		"JSON": []byte(card), "CHARX": zipOf(t, "card.json", card), "both chunks": slices.Concat(older[:len(older)-12], newer[beforeText:]),
	} {
		got, err := parseCard(file)
		require.NoError(t, err, name)
		assert.Equal(t, []Belief{{Category: "identity", Content: "Meg is calm, mostly. Meg keeps 1 cat."}}, got.Beliefs(got.Name, "Sam"), name)
		assert.Contains(t, got.Beliefs("Wren", "Sam")[0].Content, "Wren is", "a name that the user gives replaces both")
	}
	_, err := parseCard(zipOf(t, "other.json", card))
	require.ErrorContains(t, err, "no card.json")
}
