package tests

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/document"
	"hexis/internal/testenv"
)

// peoplesFiles has small files with made-up details, most of them written by real programs: LibreOffice, Chrome, Pandoc,
// XlsxWriter, python-pptx, ReportLab and MuPDF.
const peoplesFiles = "testdata/files"

const (
	rota  = "Day | Cook | Washer\nMon | Ada | Bo\nTue | Ada | Cy"
	lease = "Limit 10^5 cells in H₂O on 1st May. Meet ~~Monday~~ Thursday. [Comment by Kim: Check with Zoë]\n\n1. First\n\n2. Second\n\n- Dot\n\n" +
		rota + "\n\nCafé Привет 緑茶 😀"
	baking = "user 2025-04-02 08:00: My sourdough starter is called Gus.\nassistant 2025-04-02 08:00: Feed Gus twice a day."
	sums   = "Mix 2 1/2+x^2+√(a+b)+∑_(i=1)^n i cups."
)

// whatFilesSay has, for each file, passages that must be stored. A turn begins with its speaker and time.
var whatFilesSay = map[string][]string{
	"chatgpt.json":  {"assistant 2025-10-09 08:53: Book a table at Casa Merlo in Braga, and read The Salt Orchard.\n"},
	"claude.zip":    {baking},
	"nested.zip":    {"user 2025-06-15 15:06: My bike takes 28 mm tyres."},
	"whatsapp.txt":  {"Ada 2024-02-14 18:05: I have booked the dentist for Friday\nBo 2024-09-03 07:40: I sold the canoe"},
	"telegram.json": {"Ada 2024-02-14 18:05: The code is 4471 until Friday"},
	"slack.zip":     {"ada 2024-02-14 18:05: The office shuts at four."},
	"codex.jsonl":   {"user 2026-01-05 10:00: Prices are stored in cents.\nassistant 2026-01-05 10:00: Understood."},
	"mail.eml":      {"ada@example.org 2025-03-04 08:00: Subject: Schlüssel", "The spare key is with Jürgen at number 14."},
	"form.pdf":      {"Name: Odile Ferrand\nMonthly rent: 1,340"},
	"choices.pdf":   {"Name: Odile Ferrand\n[x] Has pets [ ] Smokes\nCity York\nRent: 900"},
	"letter.pdf":    {"Ms Okafor-Lindqvist, who wants a long-term tenant for the apartment."},
	"arabic.pdf":    {"موعد الطلاب يوم الثلاثاء"},
	"printed.pdf":   {"Holds 10^4 litres, 10^-3 m, CO₂ and ~~40 or so~~ 55 under office 𝒜.", "موعد الطلاب يوم الثلاثاء في الإسلام لا الله محمد"},
	"reviewed.pdf":  {"The fee is ~~forty~~ fifty euros\n[Comment by Kim: Too high]"},
	"lab.docx":      {"The limit is 10^5 cells per ml.", "Add 1/2 teaspoon"},
	"lab.html":      {"The tank holds 10^4 litres. The rent is $900[1] a month."},
	"plan.docx":     {"The meeting is on ~~Monday~~ Thursday."},
	"plan.html":     {"The fee is ~~40~~55 euros."},
	"contract.docx": {"Clause 7. Rent is due", "Clause 8. Notice is", "first year. [Comment by Kim: Legal wants ninety days.]", "contract HL-2291"},
	"lease.docx":    {lease, "Harlow Lettings"},
	"lease.rtf":     {lease, "Harlow Lettings"},
	"guide.docx":    {"~~old~~ new.[1] " + sums, "7. seven\n\n8. eight\n\na. sub", "[1] A note."},
	"guide.epub":    {"Guide, by Ada", "~~old~~ new.[1] " + sums, "7. seven\n8. eight"},
	"talk.pptx":     {"# Rota\n\n" + rota + "\n\n10^5\n\nSales: East = 1.5; West = 2\n# Budget", "Speaker notes: Say hello"},
	"rota.html":     {rota},
	"note.rtf":      {"Meet Renée at the café.\n"},
	"doc.md":        {"The tiles are green. ![][image1]\n\n[image1]: <[data left out]>\n"},
	"list.csv":      {"Ada Marsh; plumber; Leeds\nBo Tan; roofer; York\nCy Holt; glazier; Hull"},
	"units.csv":     {"parcel: Books; weight: 4.5 kg; price: 12 EUR"},
	"runs.jsonl":    {`"loss": NaN, "note": "diverged after the rate was doubled"}`},
	"orders.xlsx": {
		"item: ~~Rye~~; when: 2025-03-04; price: €12.50; share: 12.5%; zip: 00501; ok: TRUE [Comment: Ask the mill]",
		"item: Oat; when: 09:30; price: 12.8; share: 30:00", "who: Ada; age: 36", "Region: North; 2024 H1: 1; 2024 H2: 2; 2025 H1: 3; 2025 H2: 4",
	},
	"numbers.xlsx": {"-$1234.50\n", " 4.5 kg\n", " 125000\n", " 123456\n", " 1.5\n", " 2024-06-19\n", " 18:00\n", " 3.00 €\n", "what: 10^5 m", "A text box"},
}

const saidSQL = `SELECT string_agg(concat(speaker || to_char(occurred_at AT TIME ZONE 'UTC', ' YYYY-MM-DD HH24:MI: '), content, E'\n'), ''
	                               ORDER BY thread, (metadata -> 'part')::int)
	FROM memories WHERE scope = $1 AND status = 'active' AND thread IN (SELECT name FROM list_documents(ARRAY[$1]) WHERE origin LIKE '%' || $2)`

func TestPeoplesFilesKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	u.stack.MustRun("config", "set", "embedding.provider", "off")
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(whatFilesSay)) {
		paths = append(paths, filepath.Join(peoplesFiles, name))
	}
	require.Equal(t, len(paths), runIngest(u.stack, paths...).Stored)
	for name, passages := range whatFilesSay {
		said := testenv.Value[string](t, u.pool, saidSQL, "default", string(filepath.Separator)+name)
		for _, passage := range passages {
			assert.Contains(t, said, passage, name)
		}
	}
	assert.Equal(t, "1", u.text(`SELECT count(*) FROM memories WHERE thread LIKE '%doc.md'`))
	assert.Regexp(t, `from \S*orders.xlsx, Orders, row 11`, u.stack.MustRun("recall", "-n", "1", "who Ada age 36").Stdout)
	assert.Zero(t, runIngest(u.stack, filepath.Join(peoplesFiles, "claude.json")).Added, "it is the zip's conversation")

	for _, name := range []string{"form.pdf", "nested.zip", "orders.xlsx", "slack.zip"} {
		data, err := os.ReadFile(filepath.Join(peoplesFiles, name))
		require.NoError(t, err)
		ask[document.Result](u, uploadRoute+name+"?scope=ada", string(data))
		assert.Contains(t, testenv.Value[string](t, u.pool, saidSQL, "ada", name), whatFilesSay[name][0])
	}
}

func TestAnAmbiguousChatTakesADateOrder(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	u.stack.MustRun("config", "set", "user.time_zone", "Asia/Tokyo")
	const chat = "03/09/2024, 17:40 - Bo: I sold the canoe\n"
	path := filepath.Join(folderOf(t, map[string]string{"chat.txt": chat}), "chat.txt")
	said := func(scope string) string { return testenv.Value[string](t, u.pool, saidSQL, scope, "chat.txt") }

	assert.Contains(t, u.stack.MustRun("ingest", path).Stdout, `ambiguous, and "03/09/2024, 17:40" was read as 3 September 2024 (dmy)`)
	assert.Equal(t, "Bo 2024-09-03 08:40: I sold the canoe\n", said("default"))
	assert.NotContains(t, u.stack.MustRun("ingest", "--date-order", "mdy", path).Stdout, "ambiguous")
	assert.Equal(t, "Bo 2024-03-09 08:40: I sold the canoe\n", said("default"))

	assert.Empty(t, ask[document.Result](u, uploadRoute+"chat.txt?scope=ada&date_order=mdy", chat).Notes)
	assert.Equal(t, said("default"), said("ada"))
	u.refused(uploadRoute+"chat.txt?scope=ada&date_order=mdy", strings.Replace(chat, "03", "23", 1), 422, "line 1 (23/09/2024, 17:40) does not fit the order mdy")
}

func TestAZipInARepositoryIsStoredOnce(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	data, err := os.ReadFile(filepath.Join(peoplesFiles, "nested.zip"))
	require.NoError(t, err)
	path := filepath.Join(folderOf(t, map[string]string{".git/HEAD": "", "a.zip": string(data)}), "a.zip")
	assert.Equal(t, []string{"chatgpt/c-10", path + "/report.html"}, runIngest(s, "-s", "shop", path).Files[0].Documents)
	assert.Equal(t, 1, runIngest(s, "-s", "shop", path).Unchanged)
	s.MustRun("ingest", "-s", "shop", "--forget", "--yes", path)
	assert.Zero(t, countOf(t, s, "memories"))
}
