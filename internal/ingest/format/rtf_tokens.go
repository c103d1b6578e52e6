package format

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

// rtfToken is a control word with its number, a brace as a word of its own, or else one byte of text.
type rtfToken struct {
	word      string
	number    int
	hasNumber bool
	text      byte
}

func (t rtfToken) isOn() bool { return !t.hasNumber || t.number != 0 }

// typedCharacter stands for one in UTF-8, which RTF does not allow, and which text editors and templates put there.
const typedCharacter = "UTF-8"

func nextRTF(source *bufio.Reader, mayBeUTF8 bool) (rtfToken, error) {
	for {
		b, err := source.ReadByte()
		switch {
		case err != nil:
			return rtfToken{}, err
		case b == '{' || b == '}':
			return rtfToken{word: string(rune(b))}, nil
		case b == '\\':
			return nextControl(source)
		case b >= utf8.RuneSelf && mayBeUTF8:
			rest, _ := source.Peek(utf8.UTFMax - 1) // the next read meets any failure
			if char, size := utf8.DecodeRune(append([]byte{b}, rest...)); size > 1 {
				_, err = source.Discard(size - 1)
				return rtfToken{word: typedCharacter, number: int(char)}, err
			}
			return rtfToken{text: b}, nil
		case b >= ' ' || b == '\t':
			return rtfToken{text: b}, nil
		}
	}
}

func nextControl(source *bufio.Reader) (token rtfToken, err error) {
	const longest = 32 + 12 // of a word and its number
	ahead, err := source.Peek(longest)
	if len(ahead) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return token, err
	}
	end := 0
	skipWhile := func(low, high byte) {
		for end < len(ahead) && ahead[end] >= low && ahead[end] <= high {
			end++
		}
	}
	for before := -1; end > before; {
		before = end
		skipWhile('a', 'z')
		skipWhile('A', 'Z')
	}
	if end == 0 {
		token, end = controlSymbol(ahead)
	} else {
		token.word = string(ahead[:end])
		start := end
		skipWhile('-', '-')
		skipWhile('0', '9')
		if token.hasNumber = end > start; token.hasNumber {
			token.number = whole(string(ahead[start:end]), 0)
		}
		if end < len(ahead) && ahead[end] == ' ' {
			end++
		}
	}
	if token.word == "bin" {
		end += max(0, token.number)
	}
	_, err = source.Discard(end)
	return token, err
}

func controlSymbol(ahead []byte) (token rtfToken, size int) {
	switch ahead[0] {
	case '\\', '{', '}':
		return rtfToken{text: ahead[0]}, 1
	case '\n', '\r':
		return rtfToken{word: "par"}, 1
	case '\'':
		if code, err := strconv.ParseUint(string(ahead[1:min(len(ahead), 3)]), 16, 8); err == nil && len(ahead) >= 3 {
			return rtfToken{text: byte(code)}, 3
		}
	}
	return rtfToken{word: string(rune(ahead[0]))}, 1
}

// pageOfCharset gives the code page that a font's \fcharset stands for.
var pageOfCharset = map[int]int{
	77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256, 186: 1257, 204: 1251,
	222: 874, 238: 1250, 254: 437, 255: 850,
}

// encodingOfPage returns nil for a code page that is not known.
func encodingOfPage(page int) encoding.Encoding {
	name := "windows-" + strconv.Itoa(page)
	switch page {
	case 437:
		return charmap.CodePage437
	case 850:
		return charmap.CodePage850
	case 932:
		name = "shift_jis"
	case 936:
		name = "gbk"
	case 949:
		name = "euc-kr"
	case 950:
		name = "big5"
	case 10000:
		name = "macintosh"
	case 65001:
		name = "utf-8"
	}
	found, _ := charset.Lookup(name)
	return found
}
