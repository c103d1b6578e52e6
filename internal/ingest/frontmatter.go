package ingest

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// maxFrontMatter is how much of a Markdown file's start is kept to look for it in.
const maxFrontMatter = 16 << 10

var (
	yamlMatter = regexp.MustCompile(`(?s)^---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)`)
	tomlMatter = regexp.MustCompile(`(?s)^\+\+\+[ \t]*\n(.*?)\n\+\+\+[ \t]*(?:\n|$)`)
	notLetter  = regexp.MustCompile(`[^a-z]`)
)

// frontMatter is what a note says of itself. The date is as it was written, and the brain reads it.
type frontMatter struct {
	Title   string   `json:"title,omitempty"`
	Date    string   `json:"date,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
}

// fields are front matter's values, by their keys in lower case and without punctuation.
type fields map[string][]string

func (f fields) add(key, value string) {
	key = notLetter.ReplaceAllString(strings.ToLower(key), "")
	if value = strings.TrimSpace(strings.ReplaceAll(value, "\x00", "")); value != "" {
		f[key] = append(f[key], strings.ToValidUTF8(value, "\ufffd"))
	}
}

func (f fields) first(keys ...string) (value string) {
	for _, key := range keys {
		if values := f[key]; len(values) > 0 {
			value = cmp.Or(value, values[0])
		}
	}
	return value
}

// readFrontMatter reads the YAML or TOML that a note starts with, if any.
func readFrontMatter(start string) frontMatter {
	found := fields{}
	if match := yamlMatter.FindStringSubmatch(start); match != nil && !found.readYAML(match[1]) {
		found.readLines(match[1], ":")
	} else if match := tomlMatter.FindStringSubmatch(start); match != nil && !found.readTOML(match[1]) {
		found.readLines(match[1], "=")
	}
	return frontMatter{
		Title:   found.first("title"),
		Date:    found.first("date", "created", "createdat", "datecreated", "creationdate", "published", "pubdate", "publishdate"),
		Aliases: append(found["aliases"], found["alias"]...),
	}
}

func (f fields) readYAML(source string) (isValid bool) {
	var values map[string]yaml.Node
	if yaml.Unmarshal([]byte(source), &values) != nil {
		return false
	}
	for key, node := range values {
		if node.Kind == yaml.SequenceNode {
			for _, item := range node.Content {
				f.add(key, item.Value)
			}
		} else if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
			f.add(key, node.Value)
		}
	}
	return true
}

func (f fields) readTOML(source string) (isValid bool) {
	var values struct {
		Title   string
		Date    any // a string, or any of TOML's kinds of date and time
		Aliases []string
	}
	if toml.Unmarshal([]byte(source), &values) != nil {
		return false
	}
	if at, isTime := values.Date.(time.Time); isTime {
		f.add("date", at.Format(time.RFC3339))
	} else if values.Date != nil {
		f.add("date", fmt.Sprint(values.Date))
	}
	f.add("title", values.Title)
	for _, alias := range values.Aliases {
		f.add("aliases", alias)
	}
	return true
}

// readLines is for what people write by hand and no parser takes, such as "title: Plans: spring".
func (f fields) readLines(source, separator string) {
	for line := range strings.Lines(source) {
		if key, value, found := strings.Cut(line, separator); found && key == strings.TrimLeft(key, " \t-") {
			f.add(key, strings.Trim(value, " \t\n\"'[]"))
		}
	}
}
