// Package redact finds tokens, passwords in URLs and private keys in text. Tokens are known by the rules of gitleaks,
// which are read only when a text has something that looks like one, and run only around that.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Secret is where one lies in a text, in bytes.
type Secret struct {
	Start, End int
	Kind       string // such as github-pat
}

// Mark is what stands in a secret's place.
func (s Secret) Mark() string {
	if s.Kind == keyKind {
		return "[a private key, left out]"
	}
	return "[redacted:" + s.Kind + "]"
}

const keyKind = "private-key"

var (
	// A key in PEM's or PGP's armour, as far as the text has it, in a string or a comment too. Its header alone is not a key.
	privateKey = patternOf(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[\s"'+,>#*|]|//|\\[nr]|[\w-]+: .*)*[A-Za-z0-9+/]{40}` +
		`(?:[\w+/=\s\\"',>#*|]*-----END [A-Z0-9 ]*-----|[\w+/=\\]*(?:\s+[\w+/=\\]{16,})*)`)
	// A password may hold an @, so it runs to the last one before the path.
	urlPassword = patternOf(`://[^\s:/?#@"'<>]*:([^\s/"'<>\x60]+)@[\w\[$%{-]`)
	// Or it is a parameter, as in JDBC's URLs.
	urlParameter = patternOf(`(?i)[?&;](?:password|passwd|pwd)=([^\s&;#"'<>)\x60]+)`)
	placeholder  = patternOf(`^(?:[$%{(\[].*|\*+|x+|X+|\.+|…|(?:[A-Z]+_)*PASS(?:WORD)?|(?:my|your)?[_-]?pass(?:word)?)$`)
)

// Find returns the secrets in a text, in order and without overlaps. path is its file's, which a few rules ask for.
func Find(path, text string) (found []Secret) {
	if strings.Contains(text, "PRIVATE KEY") {
		for _, match := range privateKey.compiled().FindAllStringIndex(text, -1) {
			found = append(found, Secret{match[0], match[1], keyKind})
		}
	}
	if strings.Contains(text, "@") && strings.Contains(text, "://") {
		found = append(found, passwordsIn(urlPassword.compiled(), text)...)
	}
	if strings.Contains(text, "=") && strings.Contains(text, "://") {
		found = append(found, passwordsIn(urlParameter.compiled(), text)...)
	}
	for _, span := range suspectPassages(text) {
		passage := text[span.start:span.end]
		folded := strings.ToLower(passage)
		all := rules()
		for i := range all {
			for _, secret := range all[i].find(path, passage, folded) {
				found = append(found, Secret{span.start + secret.Start, span.start + secret.End, secret.Kind})
			}
		}
	}
	return merged(found)
}

func passwordsIn(urls *regexp.Regexp, text string) (found []Secret) {
	for _, match := range urls.FindAllStringSubmatchIndex(text, -1) {
		if !placeholder.compiled().MatchString(text[match[2]:match[3]]) {
			found = append(found, Secret{match[2], match[3], "password"})
		}
	}
	return found
}

func merged(secrets []Secret) (whole []Secret) {
	slices.SortStableFunc(secrets, func(a, b Secret) int { return cmp.Compare(a.Start, b.Start) })
	for _, secret := range secrets {
		if last := len(whole) - 1; last >= 0 && secret.Start < whole[last].End {
			whole[last].End = max(whole[last].End, secret.End)
		} else {
			whole = append(whole, secret)
		}
	}
	return whole
}

// Text returns a short text, such as a title, with a mark in place of each secret.
func Text(text string) string {
	for _, secret := range slices.Backward(Find("", text)) {
		text = text[:secret.Start] + secret.Mark() + text[secret.End:]
	}
	return text
}

// OpensKey says whether a private key may go on past the end of a text.
func OpensKey(text string) bool {
	begin := strings.LastIndex(text, "-----BEGIN ")
	return begin >= 0 && strings.Contains(text[begin:min(len(text), begin+60)], "PRIVATE KEY") && !strings.Contains(text[begin:], "-----END ")
}

type span struct{ start, end int }

// suspectPassages returns the words that could be tokens, each with what leads up to it. Such a word is long and has a
// digit, or is very long and has capitals, or follows curl's -u.
func suspectPassages(text string) (passages []span) {
	const lead, shortest, shortestOfLetters = 120, 10, 20
	start, hasDigit, capitals := 0, false, 0
	for end := 0; end <= len(text); end++ {
		if end < len(text) && isTokenByte(text[end]) {
			hasDigit = hasDigit || text[end] >= '0' && text[end] <= '9'
			if text[end] >= 'A' && text[end] <= 'Z' {
				capitals++
			}
			continue
		}
		word := text[start:end]
		if word == "-u" || word == "--user" {
			end += len(firstLine(text[end:min(len(text), end+lead)]))
		}
		if hasDigit && len(word) >= shortest || len(word) >= shortestOfLetters && capitals > len(word)/4 || end > start+len(word) {
			from, to := max(0, start-lead), min(len(text), end+2)
			if last := len(passages) - 1; last >= 0 && from <= passages[last].end {
				passages[last].end = to
			} else {
				passages = append(passages, span{from, to})
			}
		}
		start, hasDigit, capitals = end+1, false, 0
	}
	return passages
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func isTokenByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '-' && b <= ':' || b == '_' || b == '+' || b == '=' || b == '~'
}
