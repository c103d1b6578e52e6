package redact

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// rule is one of gitleaks's, as its configuration gives it. Only its rules are used: its scanner brings archive
// formats and a terminal library with it, and compiles every pattern before it reads a byte.
type rule struct {
	ID          string
	Regex       pattern
	Path        pattern
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []allowlist
}

type allowlist struct {
	Regexes     []pattern
	RegexTarget string
	Paths       []pattern
	StopWords   []string
}

// pattern is a regular expression that is compiled when it is first needed.
type pattern struct {
	source   string
	compiled func() *regexp.Regexp
}

func patternOf(source string) pattern {
	return pattern{source, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })}
}

func (p *pattern) UnmarshalText(source []byte) error {
	*p = patternOf(string(source))
	return nil
}

const (
	genericRule = "generic-api-key"
	// gitleaks reads code, where a token ends at a quote or a space. In prose it may end at any punctuation.
	endInCode, endInProse = `(?:[\x60'"\s;]|\\[nr]|$)`, `(?:[^\w-]|$)`
)

// What is pasted into a conversation, and gitleaks knows only at an exact length, in an assignment or in a curl command.
var pasted = []rule{
	{ID: "api-key", Keywords: []string{"sk-"}, Entropy: 3.5, Regex: patternOf(`\b(sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,}))`)},
	{ID: "github-token", Keywords: []string{"gh", "github_pat_"}, Entropy: 3, Regex: patternOf(`\b(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})`)},
	{ID: "telegram-bot-token", Keywords: []string{":aa"}, Entropy: 3.5, Regex: patternOf(`(\d{8,10}:AA[\w-]{33})(?:[^\w-]|$)`)},
	{ID: "authorization", Keywords: []string{"bearer ", "basic "}, Entropy: 3.3,
		Regex: patternOf(`(?i)\b(?:bearer|authorization["']?: ?["']?basic) ([\w~+/.-]*\d[\w~+/.-]*\w{4}=*)`)},
}

var rules = sync.OnceValue(func() []rule {
	var config struct {
		Rules     []rule
		Allowlist allowlist
	}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(fmt.Sprintf("gitleaks's built-in rules cannot be read: %v", err)) // a test reads them
	}
	// Private keys span lines, and are found by privateKey.
	all := slices.DeleteFunc(config.Rules, func(r rule) bool { return r.Regex.source == "" || r.ID == "private-key" })
	var generic rule
	for i := range all {
		r := &all[i]
		r.Allowlists = append(r.Allowlists, allowlist{Regexes: config.Allowlist.Regexes})
		if r.ID == genericRule {
			r.Regex = patternOf(strings.NewReplacer(`(?:=|>|`, `(?:\bis\b:?|=|>|`, endInCode, `(?:[\x60'"\s;,&]|\\[nr]|$)`).Replace(r.Regex.source))
			r.Allowlists = append(r.Allowlists, allowlist{Regexes: []pattern{patternOf(`^\D*$|^[A-Za-z_]\w*(?:\.[A-Za-z_]\w{0,20})+$`)}})
			generic = *r
		} else {
			r.Regex = patternOf(strings.ReplaceAll(r.Regex.source, endInCode, endInProse))
		}
	}
	// The first rule to find a secret names it, so the vaguest come last.
	return slices.Concat(slices.DeleteFunc(all, func(r rule) bool { return r.ID == genericRule }), pasted, []rule{generic})
})

// find returns the rule's secrets in a passage of the file at path. folded is the passage in lower case.
func (r *rule) find(path, passage, folded string) (found []Secret) {
	if !slices.ContainsFunc(r.Keywords, func(word string) bool { return strings.Contains(folded, word) }) ||
		r.Path.source != "" && !r.Path.compiled().MatchString(path) {
		return nil
	}
	for _, match := range r.Regex.compiled().FindAllStringSubmatchIndex(passage, -1) {
		start, end := r.secretIn(match)
		secret := passage[start:end]
		isAllowed := func(list allowlist) bool { return list.allows(secret, passage[match[0]:match[1]], passage) }
		if entropy(secret) > r.Entropy && !slices.ContainsFunc(r.Allowlists, isAllowed) {
			found = append(found, Secret{start, start + len(strings.TrimRight(secret, ".")), strings.TrimPrefix(r.ID, "generic-")})
		}
	}
	return found
}

// secretIn returns the group that the rule names, or else the first that matched anything, or else the whole match.
func (r *rule) secretIn(match []int) (start, end int) {
	for group := max(1, r.SecretGroup); group < len(match)/2; group++ {
		if match[2*group] < match[2*group+1] {
			return match[2*group], match[2*group+1]
		}
	}
	return match[0], match[1]
}

// allows never lets a secret through for the file that it is in.
func (a allowlist) allows(secret, match, passage string) bool {
	target := secret
	switch {
	case len(a.Paths) > 0:
		return false
	case a.RegexTarget == "match":
		target = match
	case a.RegexTarget == "line":
		at := strings.Index(passage, match)
		target, _, _ = strings.Cut(passage[strings.LastIndexByte(passage[:at], '\n')+1:], "\n")
	}
	secret = strings.ToLower(secret)
	return slices.ContainsFunc(a.StopWords, func(word string) bool { return strings.Contains(secret, word) }) ||
		slices.ContainsFunc(a.Regexes, func(p pattern) bool { return p.compiled().MatchString(target) })
}

// entropy is Shannon's, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for _, b := range []byte(text) {
		counts[b]++
	}
	for _, count := range counts {
		if share := float64(count) / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
