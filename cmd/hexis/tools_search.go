package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"hexis/db"
	"hexis/internal/home/secrets"
	"hexis/internal/tools/external"
)

var searchEngines = strings.Join(slices.Sorted(maps.Keys(external.Engines)), ", ")

// chooseSearch sets the service that web_search asks, from the flags or else as it was.
func (a *app) chooseSearch(access *external.Access, given external.Search) error {
	if given.Engine == "" {
		given = external.Search{Engine: access.Search.Engine, URL: cmp.Or(given.URL, access.Search.URL)}
	}
	engine, known := external.Engines[given.Engine]
	if !known {
		return db.Invalid("Add --engine with one of: "+searchEngines+".", "web_search needs a search engine")
	}
	given.URL = strings.TrimRight(cmp.Or(given.URL, engine.URL), "/")
	origin, err := secrets.Origin(given.URL)
	if err != nil || strings.ContainsAny(given.URL, "?# ") {
		return db.Invalid("Add one such as --url http://127.0.0.1:8888, with no password or query in it.", "%s needs its address", given.Engine)
	}
	access.Search = given
	origins, err := secrets.Open(a.files.dir).Origins()
	if err == nil && engine.KeyName != "" && origins[engine.KeyName] != origin {
		a.note("It needs a key. Store that with: hexis key set %s %s", engine.KeyName, given.URL)
	}
	return err
}
