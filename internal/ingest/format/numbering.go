package format

import (
	"fmt"
	"strconv"
	"strings"
)

// numeral writes a list item's number in a style that has Word's name. One that is not known here gives digits.
func numeral(n int, style string) string {
	switch {
	case style == "none":
		return ""
	case n < 1 || n > 3999:
	case style == "upperLetter", style == "upperRoman":
		return strings.ToUpper(numeral(n, strings.Replace(style, "upper", "lower", 1)))
	case style == "lowerLetter": // z, aa, bb
		return strings.Repeat(letterAt(n-1), (n-1)/26+1)
	case style == "lowerRoman":
		return roman(n)
	case style == "decimalZero":
		return fmt.Sprintf("%02d", n)
	}
	return strconv.Itoa(n)
}

func letterAt(index int) string { return "abcdefghijklmnopqrstuvwxyz"[index%26:][:1] }

// letters counts as HTML's lists and a sheet's columns do: z, aa, ab.
func letters(n int) (text string) {
	for ; n > 0; n = (n - 1) / 26 {
		text = letterAt(n-1) + text
	}
	return text
}

func roman(n int) string {
	var text strings.Builder
	for _, digit := range []struct {
		value int
		sign  string
	}{{1000, "m"}, {900, "cm"}, {500, "d"}, {400, "cd"}, {100, "c"}, {90, "xc"}, {50, "l"}, {40, "xl"}, {10, "x"}, {9, "ix"}, {5, "v"}, {4, "iv"}, {1, "i"}} {
		text.WriteString(strings.Repeat(digit.sign, n/digit.value))
		n %= digit.value
	}
	return text.String()
}

// whole reads a number that a file gives for a count or a position, and bounds it so that sums cannot overflow.
func whole(text string, otherwise int) int {
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return otherwise
	}
	return int(n)
}
