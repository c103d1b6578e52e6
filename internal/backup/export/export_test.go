package export_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"hexis/db"
	"hexis/internal/backup/export"
	"hexis/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type brain struct {
	*testenv.Brain

	t *testing.T
}

func emptyBrain(t *testing.T) brain { return brain{testenv.NewBrain(t), t} }

func sampleBrain(t *testing.T) brain {
	b := emptyBrain(t)
	testenv.FillWithSample(t, b.Pool)
	return b
}

func (b brain) exec(sql string) {
	b.t.Helper()
	testenv.Exec(b.t, b.Pool, sql)
}

// rows returns each row of a query as text, with | between its columns.
func (b brain) rows(sql string) []string {
	b.t.Helper()
	rows, _ := b.Pool.Query(b.t.Context(), sql, pgx.QueryResultFormats{pgx.TextFormatCode})
	texts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		return string(bytes.Join(row.RawValues(), []byte("|"))), nil
	})
	require.NoError(b.t, err, sql)
	return texts
}

func (b brain) export(scopes ...string) string {
	b.t.Helper()
	var file strings.Builder
	_, err := export.Write(b.t.Context(), b.Pool, &file, scopes, func(int) {})
	require.NoError(b.t, err)
	return file.String()
}

func (b brain) tryImport(file string, options export.Options) (export.Counts, error) {
	return export.Import(b.t.Context(), b.Pool, strings.NewReader(file), options, func(int) {})
}

func (b brain) mustImport(file string, options export.Options) export.Counts {
	b.t.Helper()
	counts, err := b.tryImport(file, options)
	require.NoError(b.t, err)
	return counts
}

// importTwice also checks that the second time changes nothing.
func (b brain) importTwice(file string, options export.Options) export.Counts {
	b.t.Helper()
	counts := b.mustImport(file, options)
	before := records(b.export())
	assert.Empty(b.t, b.mustImport(file, options).Added)
	assert.Equal(b.t, before, records(b.export()))
	return counts
}

// records leaves out the header, which has the time.
func records(file string) []string { return strings.Split(strings.TrimSpace(file), "\n")[1:] }

// What an export does with each table. docs/export.md says the same for users.
var (
	// Each has the columns that an import makes anew or resets. All others must arrive as they were.
	moved = map[string]string{
		"memories": "key sample_rank fingerprint", "versions": "memory_key", "corroborations": "key memory_key", "external_ids": "memory_key",
		"edges": "key from_key to_key", "concepts": "key short_forms", "concept_links": "key memory_key concept_key", "evidence": "key memory_key",
		"goals": "memory_key parent_key", "goal_events": "key memory_key", "summarized_memories": "summary_key source_key",
		"threads": "key turn_token turn_until", "messages": "key thread_key memory_key", "citations": "message_key memory_key",
		"proxied_messages": "message_key", "summaries": "key thread_key parent_key edition", "pins": "thread_key",
		"documents": "key pass bookmark", "chunks": "key document_key memory_key pass", "reminders": "key", "reminder_sources": "reminder_key memory_key",
		"beats": "", "beat_steps": "", "beat_sources": "memory_key", "belief_reflections": "belief_key evidence_key", "drives": "",
		"heartbeat":       "energy energy_at failures waiting_since pause_key goal_event_key",
		"profile_choices": "memory_key", "rejected_replacements": "old_key new_key", "scope_settings": "",
	}
	// Of these tables, only the rows that a caller made are moved. Those that come from names are rebuilt.
	movedRows = map[string]string{
		"concept_links": "WHERE spelling IS NULL", "concepts": "WHERE key IN (SELECT concept_key FROM hexis.concept_links WHERE spelling IS NULL)",
	}
	rebuilt = strings.Fields(`postings memory_terms stale_terms slots vectors changes anchors clusters cluster_members label_words neighborhoods
		episodes episode_members contexts statements statement_terms replacements`)
	// Of the settings, those that shape recall do move.
	left = strings.Fields(`settings agents models consents model_calls jobs job_schedules spaces matter_vectors embedding_cache energy_ledger outbox inbox
		channels channel_links arrivals daily_backup clock function_set routines schema_migrations lexicon function_words wording_weights role_scopes replays`)
)

func TestEveryTableIsMovedRebuiltOrLeft(t *testing.T) {
	t.Parallel()
	source, target := sampleBrain(t), emptyBrain(t)
	file := source.export()
	target.importTwice(file, export.Options{})
	assert.Equal(t, records(file), records(target.export()))

	decided := slices.Concat(rebuilt, left)
	for table, remade := range moved {
		decided = append(decided, table)
		query := fmt.Sprintf(`SELECT to_jsonb(t) - string_to_array('%s', ' ') FROM hexis.%s AS t `, remade, table)
		assert.NotEmpty(t, source.rows(query+movedRows[table]), "internal/testenv/sample.sql needs a row in %s", table)
		assert.ElementsMatch(t, source.rows(query+movedRows[table]), target.rows(query), table)
	}
	assert.ElementsMatch(t, decided, source.rows(`SELECT tablename FROM pg_tables WHERE schemaname = 'hexis'`),
		"decide what an export does with a new table, and list it above")
}

func TestAnImportedMindBehavesAsItsSource(t *testing.T) {
	t.Parallel()
	source, target := sampleBrain(t), emptyBrain(t)
	// Keys and beats get other numbers in the target, and neither brain has vectors.
	target.exec(`SELECT setval('hexis.memories_key_seq', 500), setval('hexis.beats_id_seq', 70), setval('hexis.documents_key_seq', 9)`)
	source.exec(`DELETE FROM hexis.vectors; DELETE FROM hexis.neighborhoods`)
	target.mustImport(source.export(), export.Options{})
	source.exec(`SELECT run_subconscious_maintenance()`)
	target.exec(`SELECT run_subconscious_maintenance()`)

	same := func(query string) {
		t.Helper()
		assert.NotEmpty(t, source.rows(query), query)
		assert.Equal(t, source.rows(query), target.rows(query), query)
	}
	same(`SELECT memory_id, round(score::numeric, 3) FROM recall('Ana roof tea bees', 20)`)
	same(`SELECT content FROM recall('where does Ana work', 1, p_as_of => '2021-01-01')`)
	same(`SELECT * FROM cypher('memory_graph', $$ MATCH (a)-[e]->(b) RETURN a.memory_id, type(e), properties(e), properties(b) $$)
		AS (a agtype, type agtype, e agtype, b agtype) ORDER BY 1, 2, 4`)
	same(`SELECT s.depth, e.first_seq, e.last_seq, e.role, e.content FROM thread_summaries AS s, expand_summary('trip', s.id, 'ben') AS e ORDER BY 1, 2`)
	same(`SELECT list_messages('agent', 'ben'), thread_context('agent', 1000, 'ben')`)
	same(`SELECT * FROM goals ORDER BY id`)
	same(`SELECT * FROM profile()`)
	same(`SELECT * FROM timeline('Madrid', 'ben')`)
	same(`SELECT * FROM memory_concepts ORDER BY 1, 2`)
	same(`SELECT * FROM explain_turn('chat', p_turn => 1)`)
	same(`SELECT * FROM read_document('bees.md')`)

	// Ingesting the file again recognises its chunks, including the erased one.
	for _, b := range []brain{source, target} {
		assert.Equal(t, []string{"0"}, b.rows(`SELECT add_chunks('/notes/bees.md', begin_document('/notes/bees.md'),
			'[{"position": 1, "content": "Hives face south."}, {"position": 2, "content": "The shed key is under the pot."}]')`))
		b.exec(`SELECT forget(id, true) FROM memories WHERE content IN ('The roof leaked', 'Ana keeps bees', 'Ana drinks green tea', 'On day 1 we walk to Sintra.')`)
	}
	same(`SELECT id FROM hexis.memories ORDER BY id`)
	same(`SELECT thread, seq, status, content FROM messages ORDER BY 1, 2`)
	same(`SELECT first_seq, last_seq, content FROM thread_summaries ORDER BY 1, 2`)
	same(`SELECT content FROM reminders`)
	same(`SELECT summary, erased_at IS NOT NULL FROM heartbeats`)
	assert.Empty(t, target.rows(`SELECT content FROM memories WHERE scope = 'heartbeat'`))
}

func TestAnImportBringsNoModelConsentOrMail(t *testing.T) {
	t.Parallel()
	file, target := sampleBrain(t).export(), emptyBrain(t)
	assert.NotContains(t, file, "SAMPLE_KEY")
	target.mustImport(file, export.Options{})

	assert.Equal(t, []string{"embed"}, target.rows(`SELECT DISTINCT kind FROM hexis.jobs`))
	assert.Equal(t, []string{"no_model"}, target.rows(`SELECT code FROM hexis.model_obstacle('chat')`))
	assert.Empty(t, target.rows(`SELECT 1 FROM consent_log UNION SELECT 1 FROM outbox UNION SELECT 1 FROM inbox`))
	assert.ElementsMatch(t, []string{"agent.is_configured", "agent.name", "user.name", "user.time_zone", "recall.weight_graph"},
		target.rows(`SELECT key FROM config WHERE value <> default_value`))
}

func TestAConfinedCallerExportsOnlyItsScopes(t *testing.T) {
	t.Parallel()
	b := sampleBrain(t)
	for _, call := range []string{`export_lines()`, `export_lines('{default}')`, `import_lines('{}')`} {
		_, err := b.Pool.Exec(t.Context(), `SELECT confine_to_scopes('{ben}'); SELECT `+call)
		require.ErrorIs(t, db.Translate(err), db.ErrForbidden, call)
	}
	b.exec(`SELECT confine_to_scopes('{ben}'); SELECT export_lines('{ben}')`)
	assert.NotContains(t, b.export("ben"), "Ana")
}

func TestAnExportIsOneSnapshot(t *testing.T) {
	t.Parallel()
	b := sampleBrain(t)
	before := records(b.export())
	writer := testenv.Begin(t, b.Pool)
	testenv.Exec(t, writer, `LOCK hexis.edges; SELECT append_message('chat', 'user', 'Late news'), erase_scope('ben')`)

	var during strings.Builder
	done := make(chan error)
	go func() {
		_, err := export.Write(t.Context(), b.Pool, &during, nil, func(int) {})
		done <- err
	}()
	testenv.AwaitLockWait(t, b.Pool)
	require.NoError(t, writer.Commit(t.Context()))
	require.NoError(t, <-done)
	assert.Equal(t, before, records(during.String()))
}

func TestAScopeIsCopiedUnderAnotherName(t *testing.T) {
	t.Parallel()
	b := sampleBrain(t)
	original := b.export("default")
	assert.Empty(t, b.mustImport(original, export.Options{Scope: "default"}).Added)
	b.importTwice(original, export.Options{Scope: "copy"})

	for _, query := range []string{
		`SELECT type, content, status, valid_until FROM memories WHERE scope = '%s'`,
		`SELECT thread, seq, status, content FROM messages WHERE scope = '%s'`,
		`SELECT type, created_at FROM memory_edges WHERE scope = '%s'`,
		`SELECT text FROM read_document('bees.md', p_scopes => '{%s}')`,
		`SELECT content FROM recall('green tea', 1, p_scopes => '{%s}')`,
		`SELECT content, is_pinned FROM hexis.profile_choices AS c JOIN hexis.memories ON key = memory_key WHERE c.scope = '%s'`,
		`SELECT content, rejected_at FROM hexis.rejected_replacements JOIN hexis.memories ON key = old_key WHERE scope = '%s'`,
	} {
		assert.ElementsMatch(t, b.rows(fmt.Sprintf(query, "default")), b.rows(fmt.Sprintf(query, "copy")), query)
	}
	assert.Equal(t, []string{"f", "f"}, b.rows(`SELECT is_task FROM reminders WHERE scope = 'copy'`))
	b.exec(`SELECT erase_scope('copy')`)
	assert.Equal(t, records(original), records(b.export("default")))

	_, err := b.tryImport(b.export(), export.Options{Scope: "all"})
	require.ErrorContains(t, err, "cannot share one name")
}

func TestMergingIntoABrainWithALifeOfItsOwn(t *testing.T) {
	t.Parallel()
	source, target := sampleBrain(t), emptyBrain(t)
	target.exec(`SELECT hexis.set_identity('Otto', 'Eva', 'UTC', '[{"category": "value", "content": "I am brief."}]'),
		remember('Ana keeps bees'), remember('Ana works at Initech', p_slot => 'employer', p_occurred_at => '2022-01-01Z'),
		append_message('chat', 'user', 'Another talk'),
		add_chunks('/notes/bees.md', begin_document('/notes/bees.md'), '[{"position": 1, "content": "Hives face east."}]');
		SELECT finish_document('/notes/bees.md', 1, 'own')`)
	file := source.export()
	counts := target.importTwice(file, export.Options{})
	assert.Equal(t, map[string]int{"agent": 1, "setting": 2}, counts.Left)

	assert.Len(t, target.rows(`SELECT id FROM memories WHERE content = 'Ana keeps bees' AND status = 'active'`), 1)
	target.exec(`SELECT hexis.readable_key('` + source.rows(`SELECT id FROM memories WHERE content = 'Ana keeps bees'`)[0] + `')`)
	assert.Equal(t, []string{"Ana works at Acme|2022", "Ana works at Initech|2023", "Ana works at Globex|"},
		target.rows(`SELECT content, extract(year FROM valid_until AT TIME ZONE 'UTC') FROM memories WHERE slot = 'employer' ORDER BY valid_from`))
	assert.Equal(t, []string{"Another talk"}, target.rows(`SELECT content FROM read_messages('chat')`))
	assert.Equal(t, source.rows(`SELECT seq, status, content FROM read_messages('chat')`),
		target.rows(`SELECT seq, status, content FROM messages WHERE thread LIKE 'chat (imported %' ORDER BY seq`))
	assert.Equal(t, []string{"Hives face east."}, target.rows(`SELECT content FROM recall('hives face') WHERE content LIKE 'Hives%'`))

	const character = `SELECT content FROM memories WHERE scope = 'self' AND type = 'worldview' AND status = 'active'`
	assert.ElementsMatch(t, []string{"My name is Otto.", "I am brief."}, target.rows(character))
	target.mustImport(file, export.Options{ReplaceAgent: true})
	assert.ElementsMatch(t, source.rows(character), target.rows(character))
	assert.Equal(t, []string{`"Iris"|0.3`}, target.rows(`SELECT get_config('agent.name'), get_config('recall.weight_graph')`))
}

func TestALaterExportCarriesOnFromAnEarlierOne(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	source, target := sampleBrain(t), emptyBrain(t)
	earlier := source.export()
	target.mustImport(earlier, export.Options{})
	source.exec(`SELECT link_memory_to_concept(revise(id, 'Ana drinks white tea'), 'Tea') FROM memories WHERE content = 'Ana drinks green tea';
		SELECT remember('Ana works at Hooli', p_slot => 'employer'), append_message('trip', 'user', 'Then home.', 'ben'),
			append_message('chat', 'user', 'Said at the source'),
			add_chunks('/notes/bees.md', begin_document('/notes/bees.md'), '[{"position": 1, "content": "Sell the hives."}]');
		SELECT finish_document('/notes/bees.md', 3, 'third')`)
	target.exec(`SELECT append_message('chat', 'user', 'Said at the target')`)
	target.importTwice(source.export(), export.Options{})
	assert.Empty(t, target.mustImport(earlier, export.Options{}).Added)

	for _, query := range []string{
		`SELECT id, content, status FROM memories WHERE content <> 'Said at the target' ORDER BY id`,
		`SELECT seq, content FROM read_messages('trip', 'ben')`,
		`SELECT text FROM read_document('bees.md')`,
	} {
		assert.Equal(t, source.rows(query), target.rows(query), query)
	}
	assert.Equal(t, []string{"chat|6|Said at the target", "chat (imported|1|Said at the source"},
		target.rows(`SELECT left(thread, 14), seq, content FROM messages WHERE content LIKE 'Said at%' ORDER BY 1`))
}

func TestAScopesSettingsTravelWithIt(t *testing.T) {
	t.Parallel()
	source, target := emptyBrain(t), emptyBrain(t)
	source.exec(`SELECT set_scope_config('kei', 'user.time_zone', '"Asia/Tokyo"'), set_config('profile.max_tokens', '90'::jsonb)`)
	target.importTwice(source.export(), export.Options{})
	target.exec(`SELECT remember('Lives here', p_scope => 'lived'), set_scope_config('set', 'user.time_zone', '"Europe/Oslo"')`)
	file := source.export("kei")
	for _, scope := range []string{"new", "lived", "set"} {
		target.importTwice(file, export.Options{Scope: scope})
	}
	const zones = `SELECT get_scope_config(scope, 'user.time_zone') #>> '{}' FROM unnest('{kei,new,lived,set}'::text[]) AS scope`
	assert.Equal(t, []string{"Asia/Tokyo", "Asia/Tokyo", "UTC", "Europe/Oslo"}, target.rows(zones))
	assert.Equal(t, []string{"90"}, target.rows(`SELECT get_config('profile.max_tokens')`))

	target.mustImport(file, export.Options{Scope: "set", ReplaceAgent: true})
	assert.Equal(t, "Asia/Tokyo", target.rows(zones)[3])
}

func TestTheLaterOfASupersessionAndItsUndoingWins(t *testing.T) {
	t.Parallel()
	source, target := emptyBrain(t), emptyBrain(t)
	source.exec(`SELECT append_message('chat', 'user', 'I live in Berlin'); SELECT append_message('chat', 'assistant', 'A fine city.');
		SELECT remember('Ana lives in Berlin', p_options => jsonb_build_object('derived_from', ARRAY[id])) FROM memories WHERE content = 'I live in Berlin';
		SELECT remember('Ana works at Acme', p_slot => 'job', p_occurred_at => '2020-01-01Z'), remember('Ana works at Globex', p_slot => 'job')`)
	const (
		confirm = `SELECT supersede(id, remember('Ana lives in Lisbon')) FROM memories WHERE content = 'Ana lives in Berlin'`
		undo    = `SELECT unsupersede(id) FROM memories WHERE content IN ('Ana lives in Berlin', 'Ana works at Acme')`
		ended   = `SELECT content FROM memories WHERE status = 'superseded'`
		state   = `SELECT content, status, slot, (SELECT count(*) FROM memory_edges WHERE to_id = id) FROM memories ORDER BY content`
	)
	source.exec(confirm)
	require.ElementsMatch(t, []string{"I live in Berlin", "A fine city.", "Ana lives in Berlin", "Ana works at Acme"}, source.rows(ended))
	superseded := source.export()
	target.mustImport(superseded, export.Options{})

	source.exec(undo)
	undone := source.export()
	assert.Equal(t, map[string]int{"edge": 2}, source.importTwice(superseded, export.Options{}).Left)
	assert.Empty(t, source.rows(ended))
	assert.Equal(t, records(undone), records(source.export()))
	target.importTwice(undone, export.Options{})
	assert.Equal(t, source.rows(state), target.rows(state))

	source.exec(confirm)
	target.importTwice(source.export(), export.Options{})
	target.importTwice(undone, export.Options{})
	assert.Len(t, target.rows(ended), 3)
	assert.Equal(t, source.rows(state), target.rows(state))
}

func TestABadFileNamesItsLineAndChangesNothing(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	good, target := sampleBrain(t).export(), emptyBrain(t)
	lines := strings.SplitAfter(good, "\n")
	last := len(lines) - 1
	const (
		id     = `"id": "00000000-0000-4000-8000-000000000001"`
		header = `{"record": "hexis_export", "version": 1}` + "\n"
		thread = `{"record": "thread", "name": "t"}` + "\n"
	)
	// More than a batch comes before it.
	padding := strings.Repeat("\n", 600)

	for _, bad := range []struct{ file, want string }{
		{"", "line 1: the export is empty"},
		{"name,age\n", "line 1: this is not the first line of a Hexis export"},
		{"\x1f\x8b\x08\x00", "line 1: it is not UTF-8 text"},
		{strings.Join(lines[:40], ""), "line 40: the export stops here"},
		{good[:len(good)-20], fmt.Sprintf("line %d: it is not valid JSON", last)},
		{good + good, fmt.Sprintf("line %d: there is more after the end", last+1)},
		{lines[0] + strings.Join(lines[2:], ""), fmt.Sprintf("line %d: the export had", last-1)},
		{strings.Replace(good, "Globex", "Globax", 1), fmt.Sprintf("line %d: the checksum does not match", last)},
		{strings.Replace(good, `"version": 2`, `"version": 3, "new": 1`, 1), "line 1: the export has format version 3"},
		{strings.Join(lines[:40], "") + padding + "caf\xe9\n", "line 641: it is not UTF-8 text"},
		{strings.Join(lines[:40], "") + padding + "[]", "line 641: it is not an object"},
		{header + `{"record": "dream"}`, `line 2: "dream" is not a kind of record`},
		{header + `{"record": "memory", "content": "x"}`, "line 2: the memory has no id"},
		{header + `{"record": "memory", ` + id + `, "content": " "}`, "line 2: content is empty"},
		{header + `{"record": "memory", ` + id + `, "content": "\u0000"}`, "line 2: it is not valid JSON"},
		{header + `{"record": "memory", ` + id + `, "content": "x", "key": 1}`, `line 2: the memory has the unknown field "key"`},
		{header + `{"record": "memory", ` + id + `, "content": "x", "importance": 7}`, "line 2: importance in the memory cannot be 7"},
		{header + `{"record": "memory", ` + id + `, "content": "x", "occurred_at": "01/02/2024"}`, "line 2: occurred_at in the memory cannot be"},
		{header + `{"record": "memory", ` + id + `, "content": "x", "concepts": ["a"]}`, "line 2: an item of concepts is not a JSON object"},
		{header + `{"record": "setting", "key": "llm.chat.base_url", "value": "http://127.0.0.1:9"}`, "line 2: an import cannot change the setting"},
		{header + `{"record": "scope_setting", "key": "llm.chat.base_url", "value": "x"}`, "line 2: llm.chat.base_url is a setting of the whole brain"},
		{header + `{"record": "scope_setting", "key": "user.time_zone", "value": "Mars"}`, "Mars"},
		{header + `{"record": "memory", ` + id + `, "content": "x", "profile": "top"}`, "line 2: profile in the memory cannot be"},
		{header + `{"record": "memory", ` + id + `, "content": "x", "profile": "pin", "expires_at": "2124-01-01"}`, "line 2: working memory has no place"},
		{header + `{"record": "summary_source", "summary": "00000000-0000-4000-8000-000000000001", "memory": "00000000-0000-4000-8000-000000000001"}`, "line 2: it refers to the memory"},
		{header + `{"record": "reminder", ` + id + `, "content": "x", "first_at": "2030-01-01", "time_zone": "UTC", "every": "PT0S"}`, "line 2: a reminder cannot repeat"},
		{header + `{"record": "reminder", ` + id + `, "content": "x", "first_at": "2030-01-01", "time_zone": "Mars"}`, `line 2: time zone "Mars"`},
		{header + thread + `{"record": "message", "seq": 2, "role": "user", "content": "x", "created_at": "2024-01-01"}`, "line 3: message 2 comes where message 1 should"},
		{header + thread + `{"record": "summary", "first_seq": 1, "last_seq": 2, "depth": 0, "max_tokens": 9}`, "line 3: the summary's range"},
	} {
		_, err := target.tryImport(bad.file, export.Options{})
		require.ErrorIs(t, err, db.ErrInvalid, bad.want)
		require.ErrorContains(t, err, bad.want)
		require.ErrorContains(t, err, "Nothing was imported.")
	}
	assert.Len(t, records(target.export()), 1, "only the end")
}

func TestALargeImportDoesNoMoreWorkForEachLine(t *testing.T) {
	t.Parallel()
	b := emptyBrain(t)
	tx := testenv.Begin(t, b.Pool)
	feed := func(format string, times int) {
		testenv.Exec(t, tx, `SELECT import_lines(array_agg(format($1, n, md5(n::text))), '{"more": true}') FROM generate_series(1, $2::int) AS n`, format, times)
	}
	feed(`{"record": "hexis_export", "version": 1}`, 1)
	feed(`{"record": "memory", "content": "Note %s", "id": "%s", "type": "episodic"}`, 600)
	b.exec(`VACUUM (ANALYZE, SKIP_LOCKED) hexis.memories`) // as autovacuum would, blind to those rows
	feed(`{"record": "thread", "name": "long"}`, 1)
	feed(`{"record": "message", "seq": %s, "memory": "%s", "role": "user", "content": "x", "created_at": "2024-01-01"}`, 50)

	var wholeIndexScans, threadUpdates int
	require.NoError(t, tx.QueryRow(t.Context(), `SELECT pg_stat_get_xact_numscans('hexis.memories_by_time'::regclass),
		pg_stat_get_xact_tuples_updated('hexis.threads'::regclass)`).Scan(&wholeIndexScans, &threadUpdates))
	assert.Less(t, wholeIndexScans, 5)
	assert.Less(t, threadUpdates, 5)
}

func TestAFileIsReadAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	file, target := sampleBrain(t).export(), emptyBrain(t)
	crlf := strings.ReplaceAll(file, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)

	for _, variant := range []string{utf16, "\ufeff" + crlf + "\r\n", strings.TrimSpace(file)} {
		target.mustImport(variant, export.Options{})
		assert.Equal(t, records(file), records(target.export()))
	}
}
