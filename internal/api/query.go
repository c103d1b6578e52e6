package api

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"hexis/db"
)

const mostInPage = 1000

// noQuery refuses ?session_id=, which belongs in the body.
var noQuery = map[string]string{}

// scopeQuery documents the parameter scope, beside a route's others.
func scopeQuery(others map[string]string) map[string]string {
	query := map[string]string{"scope": "The scope, which must be given unless the header " + ScopeHeader + " is"}
	maps.Copy(query, others)
	return query
}

// queryCount reads a whole number from 1 to most.
func queryCount(r *http.Request, name string, most, otherwise int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > most {
		return 0, db.Invalid(fmt.Sprintf("Give a whole number from 1 to %d.", most), "%s is %.40q", name, text)
	}
	return count, nil
}

func queryLimit(r *http.Request, otherwise uint16) (uint16, error) {
	limit, err := queryCount(r, "limit", mostInPage, int(otherwise))
	return uint16(limit), err //nolint:gosec // it is at most mostInPage
}

func queryFlag(r *http.Request, name string) (bool, error) {
	query := r.URL.Query()
	flag, err := strconv.ParseBool(query.Get(name))
	if err != nil && query.Has(name) {
		return false, db.Invalid("Give true or false.", "%s is %.40q", name, query.Get(name))
	}
	return flag, nil
}

// queryCursor returns the name that a page begins after, or "" for the first.
func queryCursor(r *http.Request) (string, error) {
	cursor := r.URL.Query().Get("cursor")
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || !utf8.Valid(after) || slices.Contains(after, 0) {
		return "", db.Invalid("Give the next_cursor of the page before.", "%.60q is not a cursor", cursor)
	}
	return string(after), nil
}

func cursorAfter(name string) *string { return new(base64.RawURLEncoding.EncodeToString([]byte(name))) }
