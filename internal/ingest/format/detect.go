package format

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"hexis/internal/ingest/outline"
)

// compoundMagic begins Office's old formats, and its new ones when they have a password.
const compoundMagic = "\xd0\xcf\x11\xe0"

var extensions = map[string]string{
	".md": "markdown", ".markdown": "markdown", ".mdx": "markdown", ".html": "html", ".htm": "html", ".xhtml": "html",
	".pdf": "pdf", ".docx": "docx", ".docm": "docx", ".xlsx": "xlsx", ".xlsm": "xlsx", ".pptx": "pptx", ".pptm": "pptx", ".ppsx": "pptx",
	".epub": "epub", ".rtf": "rtf", ".eml": "eml", ".mht": "mhtml", ".mhtml": "mhtml", ".mbox": "mbox", ".zip": "zip",
	".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".ipynb": "ipynb",
}

// zipped lists the formats that are zips.
var zipped = []string{"zip", "docx", "xlsx", "pptx", "epub"}

// IsMarkedUp reports whether a file's name says that it cannot be read as it is written.
func IsMarkedUp(name string) bool {
	named := extensions[strings.ToLower(filepath.Ext(name))]
	return named != "" && !slices.Contains([]string{"markdown", "csv", "json", "jsonl"}, named)
}

// detect trusts a file's first bytes over its extension.
func (f *file) detect() (string, error) {
	raw, err := head(f.raw())
	if err != nil {
		return "", err
	}
	extension := strings.ToLower(filepath.Ext(f.Name))
	named := extensions[extension]
	switch {
	case len(raw) == 0:
		return "text", nil
	case bytes.HasPrefix(raw, []byte("%PDF-")):
		return "pdf", nil
	case bytes.HasPrefix(raw, []byte(zipMagic)):
		return f.detectArchive(extension)
	case bytes.HasPrefix(raw, []byte(rtfMagic)):
		return "rtf", nil
	case bytes.HasPrefix(raw, []byte(compoundMagic)):
		return "", compoundError(extension)
	case named == "pdf" || slices.Contains(zipped, named):
		return named, nil
	case extension == ".svg" || extension == ".eps" || extension == ".ps":
		return "", &UnreadError{"a drawing", "it is a drawing: to keep its source, give --format text"}
	}
	start, err := f.textHead()
	if err != nil {
		return "", err
	}
	start = bytes.TrimSpace(start)
	if export := detectExport(f.Name, extension, start); export != "" {
		return export, nil
	}
	return detectText(f.Name, extension, start), nil
}

func compoundError(extension string) error {
	switch named := extensions[extension]; {
	case named == "docx" || extension == ".doc":
		return errors.New("it is encrypted, or in Word's old .doc format: save it as .docx without a password")
	case named == "xlsx" || named == "pptx":
		return errors.New("it is encrypted, or in Office's old format: save it as ." + named + " without a password")
	case extension == ".xls" || extension == ".ppt":
		return &UnreadError{errBinary, "it is in Office's old format: save it as " + extension + "x"}
	case extension == ".msg":
		return &UnreadError{errBinary, "it is in Outlook's own format: save it as .eml"}
	}
	return binaryError([]byte(compoundMagic))
}

// detectExport returns the program that wrote a file of conversations, or "".
func detectExport(name, extension string, start []byte) string {
	switch named := extensions[extension]; {
	case (extension == "" || extension == ".txt") && isWhatsApp(name, start):
		return "whatsapp"
	case named == "html" && telegramPageMark.Match(start):
		return "telegram"
	case extension != "" && named != "json" && named != "jsonl":
		return ""
	case codexMark.Match(start):
		return "codex"
	case claudeCodeMark.Match(start):
		return ClaudeCode
	case isChatGPTExport(start):
		return "chatgpt"
	case isClaudeExport(start):
		return "claude"
	case isTelegramExport(start):
		return "telegram"
	case isSlackExport(start):
		return "slack"
	}
	return ""
}

func detectText(name, extension string, start []byte) string {
	named := extensions[extension]
	// Web applications save pages under these names, for Office to open.
	mayBeHTML := extension == "" || extension == ".doc" || extension == ".xls"
	switch {
	case named == "rtf" && !bytes.HasPrefix(start, []byte(rtfMagic)):
		return "text"
	case named != "":
		return named
	case outline.IsCode(name):
		return "code"
	case mboxMark.Match(start) && headerLines.Match(start[bytes.IndexByte(start, '\n')+1:]):
		return "mbox"
	case isEmail(start):
		return "eml"
	case mayBeHTML && htmlMark.Match(start):
		return "html"
	case extension == "" && jsonMark.Match(start):
		return "json"
	case extension == "" && markdownMark.Match(start):
		return "markdown"
	}
	return "text"
}
