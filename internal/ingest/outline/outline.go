// Package outline finds what source code declares, by the keywords that most languages share. It parses none of them,
// so it misses some names, and that is the price of serving all.
package outline

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var extensions = strings.Fields(`
	.bash .c .cc .cjs .clj .cpp .cs .css .cxx .dart .erl .ex .exs .go .gradle .groovy .h .hpp .hs .java .jl .js .jsx .kt .kts
	.lua .m .mjs .ml .php .pl .proto .ps1 .py .r .rb .rs .scala .scss .sh .sql .svelte .swift .tf .toml .ts .tsx .vue .yaml
	.yml .zig .zsh`)

// IsCode says whether a file's name is that of source code.
func IsCode(name string) bool {
	name = strings.ToLower(filepath.Base(name))
	return name == "makefile" || name == "dockerfile" || slices.Contains(extensions, filepath.Ext(name))
}

const (
	modifier   = `(?:export|default|pub(?:\([^)]*\))?|public|private|protected|internal|static|final|abstract|async|unsafe|sealed|data|open|override|local)\s+`
	identifier = `([\pL_$][\pL\d_$]*)`
)

// Each alternative captures the name.
var declaration = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`\s*(?:` + modifier + `)*(?:func(?:\s*\([^)]*\))?|function\*?|fn|fun|defp?|defmodule|class|struct|enum|trait|interface|protocol|module|record|type)\s+(?:self\.)?` + identifier,
	`(?:` + modifier + `)*(?:const|let|var|val)\s+` + identifier + `(?:\s*[=:;,]|\s+[^\s(]+\s*(?:=|$))`,
	`(?i:create\s+(?:or\s+replace\s+)?(?:materialized\s+)?(?:function|procedure|table|view|type|trigger)\s+(?:if\s+not\s+exists\s+)?)(?:\w+\.)?` + identifier,
	// Methods of Java and C#, and functions of C and C++.
	`\s*(?:` + modifier + `)+(?:[\w<>\[\],.?]+\s+)*` + identifier + `\s*\(`,
	`(?:[\w:<>]+[\s*&]+)+(?:\w+::)?` + identifier + `\([^;]*$`,
}, "|") + `)`)

// longestLine keeps minified code from costing time.
const longestLine = 500

// Declared returns the name that a line declares, or "".
func Declared(line string) string {
	if len(line) > longestLine || !mayDeclare(line) {
		return ""
	}
	found := declaration.FindStringSubmatch(line)
	if found == nil {
		return ""
	}
	return cmp.Or(found[1:]...)
}

var openingWords = strings.Fields(`
	export default pub public private protected internal static final abstract async unsafe sealed data open override local
	func function fn fun def defp defmodule class struct enum trait interface protocol module record type`)

// mayDeclare spares most lines the pattern, which is slow. An indented declaration opens with a keyword.
func mayDeclare(line string) bool {
	words := strings.TrimLeft(line, " \t")
	if end := strings.IndexAny(words, " \t(*"); len(words) < len(line) && end >= 0 {
		return slices.Contains(openingWords, words[:end])
	}
	return len(words) == len(line)
}
