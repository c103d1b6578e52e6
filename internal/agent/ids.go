package agent

import (
	"context"
	"regexp"
	"strings"

	"hexis/db"
)

var quotedID = regexp.MustCompile(`"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"`)

// withShortIDs writes the ids in a tool's result as the rest of the prompt does, by their first eight digits. It leaves
// whole any that those would not name, and any that is not the brain's own.
func withShortIDs(ctx context.Context, brain db.Querier, result string) (string, error) {
	var found, replacements []string
	for _, match := range quotedID.FindAllStringSubmatch(result, -1) {
		found = append(found, match[1])
	}
	if found == nil {
		return result, nil
	}
	ids, err := db.Value[[]string](ctx, brain, `SELECT hexis.shortenable_ids($1::text[]::uuid[])::text[]`, found)
	for _, id := range ids {
		replacements = append(replacements, `"`+id+`"`, `"`+id[:8]+`"`)
	}
	return strings.NewReplacer(replacements...).Replace(result), err
}
