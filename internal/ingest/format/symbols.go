package format

import "strings"

// The fonts Symbol and Wingdings show other characters than their codes stand for. These are the ones that bear meaning.
var (
	symbolFont = lookup("abgdezhqiklmnxoprstufcywGDQLXPSFYW£³±´¸¹»°®¬¥Ö·¢²-", "αβγδεζηθικλμνξοπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥±×÷≠≈°→←∞√•′″−")
	wingdings  = lookup("üûþýx¨oqJLàè§Øl", "✓✗☑☒☒☐☐☐☺☹→→•••")
)

func lookup(codes, shown string) map[rune]string {
	table, signs := map[rune]string{}, strings.Split(shown, "")
	for i, code := range []rune(codes) {
		table[code] = signs[i]
	}
	return table
}

func isSymbolFont(font string) bool { return font == "Symbol" || strings.HasPrefix(font, "Wingdings") }

// symbol returns what a font shows for a code. Office adds 0xF000 to those of such fonts.
func (f *file) symbol(font string, code rune) string {
	const privateUse = 0xf000
	if code >= privateUse && code < privateUse+256 {
		code -= privateUse
	}
	switch {
	case font == "Symbol" && symbolFont[code] != "":
		return symbolFont[code]
	case font == "Wingdings" && wingdings[code] != "":
		return wingdings[code]
	case code == ' ', font == "Symbol" && code > ' ' && code < '@', code > 255 && (code < 0xd800 || code >= 0xf900):
		return string(code)
	}
	f.leftOut("signs in a symbol font")
	return ""
}

func checkBox(isChecked bool) string {
	if isChecked {
		return "[x]"
	}
	return "[ ]"
}
