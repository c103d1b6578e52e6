package channels

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSplitCutsAtTheWidestGap(t *testing.T) {
	const family = "👨\u200d👩\u200d👧"
	for text, want := range map[string][]string{
		"short":                       {"short"},
		"one two\n\nsix ten and more": {"one two", "six ten and ", "more"},
		"abcdefghijklmnop":            {"abcdefghijkl", "mnop"},
		"abcdef" + family:             {"abcdef", family},
		" \n ":                        nil,
	} {
		assert.Equal(t, want, split(text, 12, nil), text)
	}
}

func TestPartsFitOnceEscapedAndLoseNoWord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "word", " ", "\n", "\n\n", "&", "<", "茶", "😀", "e\u0301", strings.Repeat("\u0301", 40)}
	for range 300 {
		var text strings.Builder
		for range random.IntN(200) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		limit := 5 + random.IntN(60)
		parts := split(text.String(), limit, map[rune]int{'&': 4, '<': 3})
		for _, part := range parts {
			require.True(t, utf8.ValidString(part))
			require.LessOrEqual(t, len(utf16.Encode([]rune(escapeAngles.Replace(part)))), limit)
		}
		require.Equal(t, strings.Join(strings.Fields(text.String()), ""), strings.Join(strings.Fields(strings.Join(parts, "")), ""))
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("One <two>.\n\nThree 👩‍👩‍👧 é\u0301\u0301 four\nfive", uint8(3))
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		text, limit := strings.ToValidUTF8(text, "?"), 5+int(room)
		parts := split(text, limit, map[rune]int{'<': 3})
		for _, part := range parts {
			assert.LessOrEqual(t, len(utf16.Encode([]rune(part)))+3*strings.Count(part, "<"), limit)
		}
		assert.Equal(t, strings.Join(strings.Fields(text), ""), strings.Join(strings.Fields(strings.Join(parts, "")), ""))
	})
}
