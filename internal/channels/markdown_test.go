package channels

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMarkdownBecomesEachPlatformsOwn(t *testing.T) {
	for markdown, want := range map[string][2]string{
		"### Plan\n**Pack _light_ now**, ~~not~~ `a<b`": {
			"<b>Plan</b>\n\n<b>Pack </b><i><b>light</b></i><b> now</b>, <s>not</s> <code>a&lt;b</code>", "*Plan*\n\n*Pack* _*light*_ *now*, ~not~ `a&lt;b`",
		},
		"- [Map](https://x.test/?a&b)\n  3. not a list\n- two\n\n  7. seven": {
			"• Map (https://x.test/?a&amp;b)\n   3. not a list\n• two\n   7. seven", "• Map (https://x.test/?a&amp;b)\n   3. not a list\n• two\n   7. seven",
		},
		"```py\n@cache\nx = 2**8\n```\n@ann": {"<pre>@cache\nx = 2**8</pre>\n\n@\u2060ann", "```\n@cache\nx = 2**8\n```\n\n@ann"},
		`<b>my_file_name</b> <!here> 2 \* 3`: {"&lt;b&gt;my_file_name&lt;/b&gt; &lt;!here&gt; 2 * 3", "&lt;b&gt;my_file_name&lt;/b&gt; &lt;!here&gt; 2 * 3"},
		"#":                                  {"#", "#"},
	} {
		assert.Equal(t, want[:1], new(telegram).split(markdown))
		assert.Equal(t, want[1:], new(slack).split(markdown))
	}
}

func TestABlockOfCodeIsClosedInEachPart(t *testing.T) {
	parts := new(telegram).split("```\n" + strings.Repeat("a line of code\n", 400) + "```")
	require.Len(t, parts, 2)
	for _, part := range parts {
		assert.Regexp(t, "^<pre>a line[^<]*code</pre>$", part)
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("> - **a `b`**\n>\n>   ```\n>   <c>\n\n![x](y) [](z) ~~\\*~~ @d")
	tags := regexp.MustCompile(`</?(b|i|s|code|pre)>`)
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, part := range new(telegram).split(markdown) {
			seen := tags.ReplaceAllString(part, "")
			require.NotContains(t, seen, "<")
			require.LessOrEqual(t, len([]rune(html.UnescapeString(seen))), telegramLimit)
		}
	})
}
