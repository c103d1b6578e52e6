package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"hexis/internal/home"
)

const (
	wasmPageBytes = 64 << 10
	// pdfStepLimit is how long opening a PDF, or reading one page, may take.
	pdfStepLimit = time.Minute
	// The library keeps a handle for each shape that it is asked about, so the PDF is opened again after so many.
	maxHeldObjects = 100_000
)

// printersTitle is what a program puts in a PDF whose author gave it no title.
var printersTitle = regexp.MustCompile(`(?i)^(?:untitled|\(anonymous\)|about:blank|microsoft \w+ - |powerpoint presentation|slide \d)|\.[a-z]{3,4}$`)

// pdfEngine is PDFium, Chrome's reader, as WebAssembly. That needs no cgo, and a hostile file gets bounded memory and
// sees no other file. It starts on first use.
type pdfEngine struct {
	pool  pdfium.Pool
	cache wazero.CompilationCache
	abort context.CancelFunc
}

func (e *pdfEngine) start() error {
	config := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(MaxFileBytes / wasmPageBytes).
		WithCloseOnContextDone(true)
	// Compiling takes seconds. If the result cannot be cached, each run compiles it again.
	if folder, err := home.Cache(); err == nil {
		if e.cache, err = wazero.NewCompilationCacheWithDir(filepath.Join(folder, "pdfium")); err == nil {
			config = config.WithCompilationCache(e.cache)
		}
	}
	ctx, abort := context.WithCancel(experimental.WithMemoryAllocator(context.Background(),
		experimental.MemoryAllocatorFunc(func(_, limit uint64) experimental.LinearMemory { return &wasmMemory{limit: limit} })))
	pool, err := webassembly.Init(webassembly.Config{
		Context: ctx, MaxTotal: 1, RuntimeConfig: config, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
	})
	e.pool, e.abort = pool, abort
	return err
}

// wasmMemory is PDFium's. By itself wazero would copy it at every step of its growth, and the old copies would come to
// several times the limit. Once it is large it is given the whole limit, of which only the pages in use take memory.
type wasmMemory struct {
	data  []byte
	limit uint64
}

func (m *wasmMemory) Reallocate(size uint64) []byte {
	if size > uint64(cap(m.data)) {
		room := 2 * size
		if room > m.limit/8 {
			room = m.limit
		}
		m.data = append(make([]byte, 0, room), m.data...)
	}
	m.data = m.data[:size]
	return m.data
}

func (m *wasmMemory) Free() { m.data = nil }

func (e *pdfEngine) close() (err error) {
	if e.pool != nil {
		err = e.pool.Close()
	}
	if e.cache != nil {
		err = errors.Join(err, e.cache.Close(context.Background()))
	}
	if e.abort != nil {
		e.abort()
	}
	*e = pdfEngine{}
	return err
}

// pdfDocument is a PDF that is being read.
type pdfDocument struct {
	*file

	watchdog *time.Timer
	reader   pdfium.Pdfium
	handle   references.FPDF_DOCUMENT
	forms    references.FPDF_FORMHANDLE
	pages    int
	objects  int // looked at since it was opened
}

func readPDF(f *file) error {
	if f.pdf.pool == nil {
		if err := f.pdf.start(); err != nil {
			return fmt.Errorf("the PDF reader did not start: %w", errors.Join(err, f.pdf.close()))
		}
	}
	d := &pdfDocument{file: f, watchdog: time.AfterFunc(pdfStepLimit, f.pdf.abort)}
	release := context.AfterFunc(f.ctx, f.pdf.abort)
	err := d.readPages()
	isCancelled := !release()
	isLate := !d.watchdog.Stop() && err != nil && f.err == nil
	if closeErr := d.close(); closeErr != nil || isCancelled || isLate {
		_ = f.pdf.close() // it has crashed or been aborted, which err reports; the next file gets a new one
	}
	if isLate {
		return fmt.Errorf("one of its pages takes longer to read than the limit of %v", pdfStepLimit)
	}
	return err
}

func (d *pdfDocument) open() error {
	reader, err := d.pdf.pool.GetInstanceWithContext(d.ctx)
	if err != nil {
		return fmt.Errorf("the PDF reader did not start: %w", err)
	}
	d.reader = reader
	opened, err := reader.OpenDocument(&requests.OpenDocument{FileReader: io.NewSectionReader(d.Data, 0, d.Data.Size()), FileReaderSize: d.Data.Size()})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return errors.New("it is encrypted: save a copy without the password")
	} else if err != nil {
		return fmt.Errorf("it is damaged or cut off, or is not a PDF (%s)", firstLine(err))
	}
	pages, err := reader.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return fmt.Errorf("its pages cannot be counted (%s)", firstLine(err))
	}
	d.handle, d.pages = opened.Document, pages.PageCount
	return nil
}

func (d *pdfDocument) close() (err error) {
	if d.forms != "" {
		_, err = d.reader.FPDFDOC_ExitFormFillEnvironment(&requests.FPDFDOC_ExitFormFillEnvironment{FormHandle: d.forms})
	}
	if d.reader != nil {
		err = errors.Join(err, d.reader.Close())
	}
	d.reader, d.forms, d.objects = nil, "", 0
	return err
}

func (d *pdfDocument) readPages() error {
	if err := d.open(); err != nil {
		return err
	}
	title := optional(d.reader.FPDF_GetMetaText(&requests.FPDF_GetMetaText{Document: d.handle, Tag: "Title"})).Value
	if !printersTitle.MatchString(title) {
		d.entitle(clean(strings.ToValidUTF8(title, "")))
	}
	if optional(d.reader.FPDFDoc_GetAttachmentCount(&requests.FPDFDoc_GetAttachmentCount{Document: d.handle})).AttachmentCount > 0 {
		d.leftOut("attached files")
	}
	if optional(d.reader.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: d.handle})).FormType == enums.FPDF_FORMTYPE_XFA_FULL {
		d.leftOut("its XFA form, which can be read once it is printed to a PDF")
	}
	var blank tally
	words, guessed := vocabulary{}, ""
	for index := range d.pages {
		d.watchdog.Reset(pdfStepLimit)
		text, err := d.readPage(index)
		if err != nil {
			return fmt.Errorf("its page %d is damaged, or unpacks past the limit of %d MiB (%s)", index+1, MaxFileBytes>>20, firstLine(err))
		}
		d.watchdog.Stop() // the sink may take its time
		if isBlank(text) {
			blank.add(index + 1)
		}
		text, guess := words.mend(text)
		guessed, d.place = cmp.Or(guessed, guess), fmt.Sprintf("page %d", index+1)
		d.paragraph(text)
		d.cut()
		d.watchdog.Reset(pdfStepLimit)
		if err := cmp.Or(d.ctx.Err(), d.err); err != nil {
			return err
		}
	}
	if blank.count == d.pages {
		return errors.New("it has no text, and is probably scanned: run OCR on it first, with ocrmypdf for example")
	} else if blank.count > 0 {
		d.note("there is no text on %s, which may be scanned", blank.of("page"))
	}
	if guessed != "" {
		d.note("words that are broken at a line's end were joined without the hyphen, such as %q", guessed)
	}
	return nil
}

func (d *pdfDocument) readPage(index int) (string, error) {
	if d.objects > maxHeldObjects {
		if err := d.close(); err != nil {
			return "", err
		} else if err := d.open(); err != nil {
			return "", err
		}
	}
	page := pdfPage{file: d.file, reader: d.reader, page: requests.Page{ByIndex: &requests.PageByIndex{Document: d.handle, Index: index}}}
	text, err := page.read(d.openForms)
	d.objects += page.objects
	return text, err
}

// firstLine leaves out the stack of a WebAssembly trap.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
