package reference

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// Object is a function, view or enum of the schema public, as Postgres prints it.
type Object struct {
	Kind      string // function, view or enum
	Name      string
	Arguments string   // a function's, with their defaults
	Result    string   // a function's
	Members   []string // a view's columns with their types, or an enum's values
	Comment   string
}

const objectsQuery = `
SELECT kind, name, arguments, result, members, coalesce(obj_description(oid, catalog), '')
FROM (
    SELECT 'function', 'pg_proc', oid, pronamespace, proname::text, pg_get_function_arguments(oid), pg_get_function_result(oid), NULL::text[]
    FROM pg_proc
    UNION ALL
    SELECT 'view', 'pg_class', oid, relnamespace, relname, '', '',
           array(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = pg_class.oid ORDER BY attnum)
    FROM pg_class WHERE relkind = 'v'
    UNION ALL
    SELECT 'enum', 'pg_type', oid, typnamespace, typname, '', '',
           array(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = pg_type.oid ORDER BY enumsortorder)
    FROM pg_type WHERE typtype = 'e'
) AS object (kind, catalog, oid, namespace, name, arguments, result, members)
WHERE namespace = 'public'::regnamespace
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog::regclass AND objid = object.oid AND deptype = 'e')
ORDER BY name COLLATE "C", arguments COLLATE "C"`

func readObjects(ctx context.Context, brain db.Querier) ([]Object, error) {
	rows, _ := brain.Query(ctx, objectsQuery)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Object])
}

// topics are the sections of the SQL reference. An object goes to the first pattern that matches its name.
var topics = []struct{ title, guide, patterns string }{
	{"Storing", "memory.md", "remember batch_create_memories create_*_memory add_to_working_memory get_memory get_memories list_memories update_memory memory_history memories working_memory memory_type"},
	{"Recalling", "recall.md", "recall fast_recall search_* hydrate touch_memories"},
	{"Changes and the profile", "knowing.md", "may_replace supersede unsupersede timeline profile set_profile_entry"},
	{"Correcting and forgetting", "memory.md#when-a-memory-was-wrong", "revise forget unforget list_sources"},
	{"Erasing", "erasure.md", "preview_erasure erase erase_*"},
	{"Scopes", "memory.md#scopes", "list_scopes list_scopes_after confine_to_scopes"},
	{"Roles", "roles.md", "bind_role role_scopes reset_grants"},
	{"The graph", "memory.md#the-graph", "create_memory_relationship link_* find_causal_chain find_contradictions rebuild_graph memory_edges memory_concepts graph_edge_type"},
	{"Organisation", "organisation.md", "mindmap_search reconstruct resonate reason list_clusters *cluster* episode_* memory_neighborhoods organisation_status run_subconscious_maintenance"},
	{"Evidence and strength", "organisation.md#strength", "*_evidence record_procedure_outcome memory_strengths memory_health"},
	{"Conversations", "chat.md", "append_message* list_threads list_messages pop_message read_messages prompt_messages threads messages begin_turn *_turn is_chatting"},
	{"Lossless context", "context.md", "thread_context context_usage pin_messages focus_thread compact_messages expand_summary read_thread thread_summaries"},
	{"Documents", "ingestion.md", "list_documents read_document begin_document add_chunks finish_document append_chunks count_erased_chunks *document* *_file_summar* set_symbol_summary find_task_files get_task_context"},
	{"The agent", "models.md", "agent_status boundaries check_boundaries consent_log model_usage terminate_agent"},
	{"Goals and reminders", "heartbeat.md", "create_goal *_goal* goals goal_* create_reminder *reminder*"},
	{"The heartbeat", "heartbeat.md", "run_heartbeat *heartbeat* drives energy_ledger"},
	{"Messages and channels", "heartbeat.md#messages", "receive_message take_messages inbox outbox register_channel due_messages mark_delivered fail_delivery *channel*"},
	{"Embeddings", "embeddings.md", "*embedding* text_to_embed check_languages"},
	{"Export and import", "export.md", "export_lines import_lines"},
	{"Settings and jobs", "workers.md", "*_config config retry_* job* external_driver_calls"},
}

const sqlIntroduction = `Everything here is in the schema ` + "`public`" + `, works with any ` + "`search_path`" + `, and takes part in your transaction. The
schema ` + "`hexis`" + ` is private. Views cannot be written to, except that ` + "`memories`" + ` takes an INSERT. An unknown key in ` + "`p_options`" + ` is refused.`

func sqlPage(objects []Object) (string, error) {
	p := newPage("SQL reference", "the COMMENTs in db/")
	p.block(sqlIntroduction)
	var links []string
	for _, topic := range topics {
		links = append(links, link(topic.title))
	}
	p.block("%s · %s", strings.Join(links, " · "), link("Errors"))

	left := slices.Clone(objects)
	for _, topic := range topics {
		p.block("## %s", topic.title)
		p.block("See [the guide](../%s).\n", topic.guide)
		for pattern := range strings.FieldsSeq(topic.patterns) {
			left = slices.DeleteFunc(left, func(object Object) bool {
				matches, _ := path.Match(pattern, object.Name) // a bad pattern leaves its objects over
				if matches {
					p.line("- %s<br>\n  %s", object.heading(), prose(object.Comment))
				}
				return matches
			})
		}
	}
	writeErrors(p)

	if len(left) > 0 {
		return "", fmt.Errorf("the %s %s is in no section: add it to topics in internal/cli/reference/sql.go", left[0].Kind, left[0].Name)
	}
	if i := slices.IndexFunc(objects, func(object Object) bool { return object.Comment == "" }); i >= 0 {
		return "", fmt.Errorf("the %s %s has no COMMENT", objects[i].Kind, objects[i].Name)
	}
	return p.String(), nil
}

var (
	casts      = regexp.MustCompile(`::[\w.]+(\[\])?`)
	shortNames = strings.NewReplacer("timestamp with time zone", "timestamptz", "double precision", "float", " integer", " int", " DEFAULT ", " = ")
)

// short writes a signature as a person would.
func short(signature string) string {
	return strings.TrimSpace(casts.ReplaceAllString(shortNames.Replace(" "+signature), ""))
}

func (o Object) heading() string {
	if o.Kind != "function" {
		return fmt.Sprintf("%s **`%s`** `(%s)`", o.Kind, o.Name, short(strings.Join(o.Members, ", ")))
	}
	heading := fmt.Sprintf("**`%s`** `(%s)`", o.Name, short(o.Arguments))
	if o.Result != "void" {
		heading += " → " + code(short(o.Result))
	}
	return heading
}

func writeErrors(p *page) {
	p.block("## Errors")
	p.block("Each has a hint that gives the next step. The CLI's `--json` and the HTTP API give the code.")
	p.table("SQLSTATE", "Code", "In Go's package `db`", "Meaning")
	for _, failure := range []struct {
		state, sentinel string
		code            db.Code
		meaning         string
	}{
		{"HX001", "ErrInvalid", db.CodeInvalid, "bad input"},
		{"HX002", "ErrNotFound", db.CodeNotFound, "no such id or setting"},
		{"HX003", "ErrForbidden", db.CodeForbidden, "outside the caller's scopes"},
		{"HX004", "ErrExists", db.CodeExists, "the name is taken"},
		{"HX005", "ErrEmbedder", db.CodeEmbedder, "no vector could be had"},
		{"HX006", "ErrRefused", db.CodeRefused, "a rule of the agent's, or the brain's state, forbids it"},
		{"HX007", "ErrVersionConflict", db.CodeVersionConflict, "the memory has changed since the version that an update was for"},
		{"01HX0", "Warning", "", "a WARNING, not an error: the result is degraded"},
	} {
		p.row(code(failure.state), code(string(failure.code)), code(failure.sentinel), failure.meaning)
	}
}
