package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/testenv"
)

// embeddedNotes ingests a folder of notes, waits for their vectors, and returns a function that gives a query's best match.
func embeddedNotes(t *testing.T, files map[string]string) func(query string) (content string, score float64) {
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "recall.embedder_timeout_ms", "60000")
	runIngest(s, folderOf(t, files))
	pool := s.Connect()
	testenv.Await(t, pool, 0, `SELECT pending FROM embedding_status`)
	return func(query string) (content string, score float64) {
		require.NoError(t, pool.QueryRow(t.Context(), `SELECT content, score FROM recall($1, 1)`, query).Scan(&content, &score))
		return content, score
	}
}

func TestANoteIsFoundByItsNameAndTitle(t *testing.T) {
	t.Parallel()
	best := embeddedNotes(t, map[string]string{
		"Piet Vandersloot.md": "Birthday is 19 October. Allergic to penicillin.\n",
		"Marta Oyelaran.md":   "Birthday is 4 June. Allergic to shellfish.\n",
		"page.html":           "<title>Tomas Quillfeather</title><h2>Visits</h2><p>On Mondays.<h2>Health</h2><p>Allergic to wasps.",
		"Shopping.md":         "Buy a card for Marta.\n",
		"0042.md":             "---\ntitle: Ilse Brandvold\n---\n\n# Visits\n\nOn Sundays.\n\n# Health\n\nAllergic to latex.\n",
	})
	for query, want := range map[string]string{
		"What is Piet Vandersloot allergic to?": "penicillin", "Vandersloot": "penicillin", "What is Ilse Brandvold allergic to?": "latex",
		"What is Tomas Quillfeather allergic to?": "wasps",
	} {
		content, score := best(query)
		assert.Contains(t, content, want, query)
		assert.Greater(t, score, 0.25, query)
	}
}

func TestALongEmailIsFoundByItsSubject(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	body := strings.Repeat("The crew checked the pumps and valves.\n\n", 100) + "The door code is 4471.\n"
	runIngest(s, folderOf(t, map[string]string{"a.eml": "From: ada@example.org\nDate: 4 Mar 2025 09:00 +0000\nSubject: Harrowgate\n\n" + body}))
	assert.Equal(t, 1, countOf(t, s, `recall('Harrowgate', p_options => '{"keyword_only": true}') WHERE content ~ '4471' AND why -> 'terms' <> '[]'`))
}

func TestAChunkIsFoundByItsHeadings(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	text.WriteString("# Sites\n\n")
	for _, site := range [][2]string{{"Harrowgate", "4471"}, {"Millbeck", "9038"}} {
		fmt.Fprintf(&text, "## %s\n\n", site[0])
		for shift := range 8 {
			fmt.Fprintf(&text, "Shift %d. %s\n\n", shift, strings.Repeat("The crew checked the pumps and valves, and logged the gauges. ", 7))
		}
		fmt.Fprintf(&text, "The door code is %s.\n\n", site[1])
	}
	best := embeddedNotes(t, map[string]string{"sites.md": text.String()})
	for query, want := range map[string]string{"Harrowgate door code": "4471", "Millbeck door code": "9038"} {
		content, _ := best(query)
		assert.Contains(t, content, want)
	}
}

func TestANoteIsFoundByItsDate(t *testing.T) {
	t.Parallel()
	best := embeddedNotes(t, map[string]string{
		"2026-03-02.md": "Lunch was lentil soup with Ada.\n",
		"2026-05-14.md": "Lunch was ramen with Bo.\n",
		"friday.md":     "---\ndate: 2026-08-21\n---\nLunch was a salad with Cy.\n",
	})
	for day, want := range map[string]string{"2 March 2026": "lentil", "14 May 2026": "ramen", "21 August 2026": "salad"} {
		content, _ := best("what was lunch on " + day + "?")
		assert.Contains(t, content, want)
	}
}

func TestDatesInNamesAndFrontMatter(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.MustRun("config", "set", "user.time_zone", "America/New_York")
	const day = "2024-03-02 00:00"
	notes := []struct{ name, matter, want string }{
		{"2024-03-02-standup.md", "", day}, {"2024_03_02.txt", "", day}, {"202403021530 idea.md", "", day}, {"2024/03/02.md", "", day},
		{"March 2nd, 2024.md", "", day}, {"minutes 2 March 2024.md", "", day},
		{"2020-01-01 a.md", "---\ndate: 2024-03-02\n---\n", day},
		{"b.md", "---\ntitle: Plans: spring\nCreated: March 2, 2024\n---\n", day},
		{"c.md", "+++\ndate = 2024-03-02T18:30:00Z\n+++\n", "2024-03-02 13:30"},
		{"d.md", "---\ndate: 2024-03-02 09:15\n---\n", "2024-03-02 09:15"},
		{"2024-03-02 e.md", "---\ndate: \"{{date}}\"\n---\n", day},
		{"report 2024.md", "", ""}, {"03-04-2024.md", "", ""}, {"2024-02-31.md", "", ""}, {"20240302_users.sql", "", ""},
	}
	files := map[string]string{}
	for _, note := range notes {
		files[note.name] = note.matter + "Words.\n"
	}
	folder := folderOf(t, files)
	require.Equal(t, len(notes), runIngest(s, folder).Stored)
	pool := s.Connect()
	for _, note := range notes {
		assert.Equal(t, note.want, testenv.Value[string](t, pool, `
			SELECT CASE WHEN occurred_at = created_at THEN '' ELSE to_char(occurred_at AT TIME ZONE 'America/New_York', 'YYYY-MM-DD HH24:MI') END
			FROM memories WHERE thread = $1 LIMIT 1`, filepath.Join(folder, note.name)), note.name)
	}

	// An edit holds from when it was read, even in a note on a day to come.
	for _, name := range []string{"2024-05-01.md", "2099-05-01.md"} {
		path := filepath.Join(folder, name)
		for _, text := range []string{"Meet at the pier.", "Meet at the mill."} {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
			runIngest(s, path)
		}
	}
	const meetings = `SELECT content FROM recall('meet', p_as_of => $1, p_options => '{"keyword_only": true}')`
	assert.Equal(t, []string{"Meet at the mill.", "Meet at the mill."}, testenv.Column[string](t, pool, meetings, nil))
	assert.Equal(t, []string{"Meet at the pier."}, testenv.Column[string](t, pool, meetings, "2024-06-01Z"))
}

func TestWikiLinksBecomeEdges(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	folder := folderOf(t, map[string]string{
		"a.md":                "A: [[piet vandersloot#Health|him]], [[The Mill]], [[work/Plan]], [[Later]], [[Nobody]] and `[[Code]]`.",
		"Code.md":             "Code.",
		"home/Plan.md":        "Home plan.",
		"work/Plan.md":        "Work plan.",
		"mill.md":             "---\naliases: [The Mill]\n---\nMill.",
		"z/links.md":          "Z: ![[a.md]]",
		"Piet Vandersloot.md": "# Work\n\nA roofer.\n\n# Health\n\nAllergic.",
	})
	runIngest(s, folder)
	edges := func() []string {
		return testenv.Column[string](t, s.Connect(), `
			SELECT left(origin.content, 1) || ' ' || regexp_replace(target.content, '.*\n|: .*', '', 'g')
			FROM memory_edges AS e JOIN memories AS origin ON origin.id = e.from_id JOIN memories AS target ON target.id = e.to_id
			WHERE e.type = 'ASSOCIATED' AND target.status = 'active'`)
	}
	assert.ElementsMatch(t, []string{"A Allergic.", "A Mill.", "A Work plan.", "Z A"}, edges())

	require.NoError(t, os.WriteFile(filepath.Join(folder, "Later.md"), []byte("Late."), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "work", "Plan.md"), []byte("New plan."), 0o644))
	runIngest(s, folder)
	assert.ElementsMatch(t, []string{"A Allergic.", "A Mill.", "A New plan.", "A Late.", "Z A"}, edges())
}

func TestADocumentOfTheFirstReleaseGainsOnItsNextIngest(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	path := filepath.Join(folderOf(t, map[string]string{"2024-03-02 Vandersloot.md": "Allergic to penicillin.\n"}), "2024-03-02 Vandersloot.md")
	runIngest(s, path)
	pool := s.Connect()
	// As 0.1.0 left it.
	testenv.Exec(t, pool, `
		UPDATE hexis.documents SET digest = split_part(digest, ':', 1), dated_at = NULL, link_names = NULL;
		UPDATE hexis.memories SET source = source - 'searched_with', occurred_at = created_at, valid_from = created_at;
		SELECT hexis.reindex_terms(m) FROM hexis.memories AS m`)
	id := testenv.Value[string](t, pool, `SELECT id::text FROM memories`)
	const found = `SELECT memory_id || ' ' || occurred_at::date FROM recall('Vandersloot', p_options => '{"keyword_only": true}')`
	require.Empty(t, testenv.Column[string](t, pool, found))

	again := runIngest(s, path)
	assert.Equal(t, []int{0, 1}, []int{again.Added, again.Kept})
	assert.Equal(t, []string{id + " 2024-03-02"}, testenv.Column[string](t, pool, found))
	assert.Equal(t, 1, runIngest(s, path).Unchanged)
	testenv.Await(t, pool, 1, `SELECT embedded FROM embedding_status`)
}
