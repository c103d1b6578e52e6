package tokenizer

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const smallTokenizer = `{
	"added_tokens": [{"id": 3, "content": "[MASK]"}], "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
	"model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 20,
	          "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "[MASK]": 3, "cafe": 4, "##s": 5, "a": 6, "##a": 7, "绿": 8, ",": 9, "##": 10}}}`

func FuzzTokenizer(f *testing.F) {
	f.Add(smallTokenizer, "Cafés, [MASK]绿茶 İ a\u0301\u0316\u200d\xff")
	f.Add("", "[MASK[MASK]] aaaaaaaaaaaaaaaaaaaaaaa ##s 한국어")
	usual, err := parse([]byte(smallTokenizer))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, file, text string) {
		if odd, err := parse([]byte(file)); err == nil {
			require.LessOrEqual(t, len(odd.Append(nil, text)), 6*len(text))
		}
		ids := usual.Append(nil, text)
		require.False(t, slices.ContainsFunc(ids, func(id int32) bool { return id < 0 || id > 10 }))
		require.Equal(t, slices.Concat([]int32{6}, ids, ids), usual.Append([]int32{6}, text+" "+text), "a space parts two texts")
	})
}
