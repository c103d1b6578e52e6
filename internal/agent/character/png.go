package character

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
)

var pngSignature = []byte("\x89PNG\r\n\x1a\n")

var errNoCard = errors.New("the PNG holds no card, which happens when a site or an editor saves the picture again")

// cardInPNG prefers the card of version 3, beside which a file may have an older one for older programs.
func cardInPNG(file []byte) ([]byte, error) {
	card, err := textChunk(file, "ccv3")
	if err == nil {
		return card, nil
	}
	if older, olderErr := textChunk(file, "chara"); olderErr == nil || errors.Is(err, errNoCard) {
		return older, olderErr
	}
	return nil, err
}

// textChunk finds a card's chunk, which image/png would skip.
func textChunk(file []byte, name string) ([]byte, error) {
	const framing = 12 // a chunk's length, type and checksum
	for rest := file[len(pngSignature):]; ; {
		if len(rest) < framing || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-framing) {
			return nil, errors.New("the PNG is cut short")
		}
		end := 8 + int(binary.BigEndian.Uint32(rest))
		kind := string(rest[4:8])
		keyword, body, _ := bytes.Cut(rest[8:end], []byte{0})
		isText := kind == "tEXt" || kind == "zTXt" || kind == "iTXt"
		switch {
		case kind == "IEND":
			return nil, errNoCard
		case !isText || !bytes.EqualFold(keyword, []byte(name)):
			rest = rest[end+4:]
		case crc32.ChecksumIEEE(rest[4:end]) != binary.BigEndian.Uint32(rest[end:]):
			return nil, errors.New("the card in the PNG is damaged")
		default:
			card, err := decodeChunk(kind, body)
			if err != nil {
				return nil, fmt.Errorf("the card in the PNG is damaged: %w", err)
			}
			return card, nil
		}
	}
}

func decodeChunk(kind string, body []byte) ([]byte, error) {
	compressed := false
	switch {
	case kind == "zTXt" && len(body) > 0:
		compressed, body = true, body[1:]
	case kind == "iTXt" && len(body) > 1:
		fields := bytes.SplitN(body[2:], []byte{0}, 3) // a language, a translated keyword, the text
		compressed, body = body[0] == 1, fields[len(fields)-1]
	}
	if compressed {
		inflated, err := zlib.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		if body, err = io.ReadAll(io.LimitReader(inflated, maxFileBytes+1)); err != nil {
			return nil, err
		}
		if len(body) > maxFileBytes {
			return nil, fmt.Errorf("it unpacks to more than %d MiB", maxFileBytes>>20)
		}
	}
	if bytes.HasPrefix(body, []byte("{")) { // some tools skip the base64
		return body, nil
	}
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(string(body), "=\r\n "))
}
