package character

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
)

var zipSignature = []byte("PK\x03\x04")

// cardInCHARX reads the card from a zip, and leaves its pictures and sounds.
func cardInCHARX(file []byte) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("the CHARX file is damaged: %w", err)
	}
	member, err := archive.Open("card.json")
	if err != nil {
		return nil, errors.New("the zip holds no card.json that can be opened")
	}
	defer member.Close()
	card, err := io.ReadAll(io.LimitReader(member, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("the CHARX file is damaged: %w", err)
	}
	if len(card) > maxFileBytes {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxFileBytes>>20)
	}
	return card, nil
}
