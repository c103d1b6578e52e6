package character

import (
	"hash/fnv"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// macro matches one of version 3's that holds no other, except the names, which are filled in later.
var macro = regexp.MustCompile(`(?is)\{\{(//|(?:comment|hidden_key|random|pick|roll|reverse):):?((?:[^{}]|\{\{(?:char|user)\}\}|\{[^{}]*\})*)\}\}`)

// expandMacros makes each random choice from the macro's own words, so that reading a card again gives the same character.
func expandMacros(text string) string {
	const maxNesting = 8
	for range maxNesting {
		text = macro.ReplaceAllStringFunc(text, expandMacro)
	}
	return text
}

func expandMacro(whole string) string {
	match, hash := macro.FindStringSubmatch(whole), fnv.New32a()
	_, _ = hash.Write([]byte(whole)) // a hash takes any write
	chance, argument := int(hash.Sum32()>>1), match[2]
	switch strings.ToLower(match[1]) {
	case "random:", "pick:":
		separator := ","
		if strings.Contains(argument, "::") { // as SillyTavern writes them
			separator = "::"
		}
		choices := strings.Split(strings.ReplaceAll(argument, `\,`, "\x00"), separator)
		return strings.TrimSpace(strings.ReplaceAll(choices[chance%len(choices)], "\x00", ","))
	case "roll:":
		if sides, err := strconv.Atoi(strings.Trim(argument, "dD ")); err == nil && sides > 0 {
			return strconv.Itoa(1 + chance%sides)
		}
		return argument
	case "reverse:":
		letters := []rune(argument)
		slices.Reverse(letters)
		return string(letters)
	}
	return "" // a comment
}
