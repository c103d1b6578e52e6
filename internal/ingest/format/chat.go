package format

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// PrivateKey matches a private key in PEM's or PGP's armour, as far as the text has it. Its header alone is not a key.
var PrivateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[nr]|[\w-]+: .*)*[A-Za-z0-9+/]{40}(?:[\w+/=\s\\]*-----END [A-Z ]*-----|[\w+/=\s\\]*)`)

// turn writes what one speaker said. No chunk holds two turns.
func (f *file) turn(speaker string, at time.Time, text string) {
	if isBlank(text) {
		return
	}
	f.speaker, f.at = cmp.Or(shorten(clean(speaker)), "unknown"), plausible(at)
	text = PrivateKey.ReplaceAllString(clean(text), "[a private key, left out]")
	for paragraph := range strings.SplitAfterSeq(strings.TrimSpace(text)+"\n\n", "\n\n") {
		f.write(paragraph)
		f.endBlock()
	}
	f.cut()
}

// plausible gives the zero time, which stands for none, in place of one that no message can have.
func plausible(at time.Time) time.Time {
	if at.Year() < 1970 || at.Year() > 9000 {
		return time.Time{}
	}
	return at.UTC()
}

func isSpeaker(role string) bool { return role == "user" || role == "assistant" }
