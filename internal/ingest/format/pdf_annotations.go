package format

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// openForms starts the part of PDFium that knows a form's fields. It runs no script, and has no screen to draw on.
func (d *pdfDocument) openForms() references.FPDF_FORMHANDLE {
	if d.forms == "" {
		d.forms = optional(d.reader.FPDFDOC_InitFormFillEnvironment(&requests.FPDFDOC_InitFormFillEnvironment{
			Document: d.handle,
			FormFillInfo: structs.FPDF_FORMFILLINFO{
				FFI_Invalidate:         func(references.FPDF_PAGE, float64, float64, float64, float64) {},
				FFI_SetCursor:          func(enums.FXCT) {},
				FFI_SetTimer:           func(int, func(int)) int { return 0 },
				FFI_KillTimer:          func(int) {},
				FFI_GetLocalTime:       func() structs.FPDF_SYSTEMTIME { return structs.FPDF_SYSTEMTIME{} },
				FFI_GetPage:            func(references.FPDF_DOCUMENT, int) *references.FPDF_PAGE { return nil },
				FFI_GetRotation:        func(references.FPDF_PAGE) enums.FPDF_PAGE_ROTATION { return enums.FPDF_PAGE_ROTATION_NONE },
				FFI_ExecuteNamedAction: func(string) {},
			},
		})).FormHandle
	}
	if d.forms == "" {
		d.leftOut("the values of its form")
	}
	return d.forms
}

func (p *pdfPage) readAnnotations(forms func() references.FPDF_FORMHANDLE) {
	for i := range optional(p.reader.FPDFPage_GetAnnotCount(&requests.FPDFPage_GetAnnotCount{Page: p.page})).Count {
		opened, err := p.reader.FPDFPage_GetAnnot(&requests.FPDFPage_GetAnnot{Page: p.page, Index: i})
		if err != nil {
			p.leftOut("damaged comments or fields")
			continue
		}
		annotation := opened.Annotation
		switch optional(p.reader.FPDFAnnot_GetSubtype(&requests.FPDFAnnot_GetSubtype{Annotation: annotation})).Subtype {
		case enums.FPDF_ANNOT_SUBTYPE_LINK, enums.FPDF_ANNOT_SUBTYPE_POPUP:
		case enums.FPDF_ANNOT_SUBTYPE_WIDGET:
			p.readField(annotation, forms())
		case enums.FPDF_ANNOT_SUBTYPE_FREETEXT: // typed onto the page
			p.fill(annotation, "", p.entry(annotation, "Contents"), false)
		case enums.FPDF_ANNOT_SUBTYPE_STRIKEOUT:
			p.readStrikeOut(annotation)
			fallthrough
		default:
			if comment := p.entry(annotation, "Contents"); comment != "" {
				p.asides = append(p.asides, remark(p.entry(annotation, "T"), comment))
			}
		}
		optional(p.reader.FPDFPage_CloseAnnot(&requests.FPDFPage_CloseAnnot{Annotation: annotation}))
	}
}

func (p *pdfPage) entry(annotation references.FPDF_ANNOTATION, key string) string {
	return squeeze(clean(optional(p.reader.FPDFAnnot_GetStringValue(&requests.FPDFAnnot_GetStringValue{Annotation: annotation, Key: key})).Value))
}

func (p *pdfPage) readStrikeOut(annotation references.FPDF_ANNOTATION) {
	for i := range optional(p.reader.FPDFAnnot_CountAttachmentPoints(&requests.FPDFAnnot_CountAttachmentPoints{Annotation: annotation})).Count {
		q := optional(p.reader.FPDFAnnot_GetAttachmentPoints(&requests.FPDFAnnot_GetAttachmentPoints{Annotation: annotation, Index: i})).QuadPoints
		p.strike(boxOf(min(q.X1, q.X3), min(q.Y1, q.Y3), max(q.X2, q.X4), max(q.Y1, q.Y3)), false)
	}
}

func (p *pdfPage) readField(field references.FPDF_ANNOTATION, forms references.FPDF_FORMHANDLE) {
	const passwordFlag = 1 << 13
	name := cmp.Or(
		optional(p.reader.FPDFAnnot_GetFormFieldAlternateName(&requests.FPDFAnnot_GetFormFieldAlternateName{FormHandle: forms, Annotation: field})).FormFieldAlternateName,
		optional(p.reader.FPDFAnnot_GetFormFieldName(&requests.FPDFAnnot_GetFormFieldName{FormHandle: forms, Annotation: field})).FormFieldName,
		p.entry(field, "T"))
	value := cmp.Or(optional(p.reader.FPDFAnnot_GetFormFieldValue(&requests.FPDFAnnot_GetFormFieldValue{FormHandle: forms, Annotation: field})).FormFieldValue,
		p.entry(field, "V")) // of one that the form does not list
	switch optional(p.reader.FPDFAnnot_GetFormFieldType(&requests.FPDFAnnot_GetFormFieldType{FormHandle: forms, Annotation: field})).FormFieldType {
	case enums.FPDF_FORMFIELD_TYPE_PUSHBUTTON, enums.FPDF_FORMFIELD_TYPE_SIGNATURE:
	case enums.FPDF_FORMFIELD_TYPE_CHECKBOX, enums.FPDF_FORMFIELD_TYPE_RADIOBUTTON:
		isChecked := optional(p.reader.FPDFAnnot_IsChecked(&requests.FPDFAnnot_IsChecked{FormHandle: forms, Annotation: field})).IsChecked
		if state := p.entry(field, "AS"); state != "" { // what is drawn
			isChecked, value = state != "Off", state
		}
		if isChecked && !slices.Contains([]string{"yes", "on", "1", "true"}, strings.ToLower(value)) {
			name += " (" + value + ")"
		}
		p.fill(field, name, checkBox(isChecked), true)
	case enums.FPDF_FORMFIELD_TYPE_COMBOBOX, enums.FPDF_FORMFIELD_TYPE_LISTBOX:
		p.fill(field, name, cmp.Or(p.chosen(field, forms), value), false)
	default:
		if optional(p.reader.FPDFAnnot_GetFormFieldFlags(&requests.FPDFAnnot_GetFormFieldFlags{FormHandle: forms, Annotation: field})).Flags&passwordFlag == 0 {
			p.fill(field, name, value, false)
		}
	}
}

// chosen returns the options of a list as they are shown, where its value may be a code.
func (p *pdfPage) chosen(field references.FPDF_ANNOTATION, forms references.FPDF_FORMHANDLE) string {
	var labels []string
	for i := range optional(p.reader.FPDFAnnot_GetOptionCount(&requests.FPDFAnnot_GetOptionCount{FormHandle: forms, Annotation: field})).OptionCount {
		if optional(p.reader.FPDFAnnot_IsOptionSelected(&requests.FPDFAnnot_IsOptionSelected{FormHandle: forms, Annotation: field, Index: i})).IsOptionSelected {
			labels = append(labels, optional(p.reader.FPDFAnnot_GetOptionLabel(&requests.FPDFAnnot_GetOptionLabel{FormHandle: forms, Annotation: field, Index: i})).OptionLabel)
		}
	}
	return strings.Join(labels, ", ")
}

// fill puts a value by its label: the words to its left or just above it, or for a box to tick, those close on its right.
func (p *pdfPage) fill(field references.FPDF_ANNOTATION, name, value string, isBox bool) {
	if value = squeeze(clean(value)); value == "" {
		return
	}
	r := optional(p.reader.FPDFAnnot_GetRect(&requests.FPDFAnnot_GetRect{Annotation: field})).Rect
	left, right, above := p.neighbours(boxOf(r.Left, r.Bottom, r.Right, r.Top))
	switch {
	case isBox && right != nil:
		right.before += value + " "
	case left != nil:
		left.after += " " + value
	case above != nil && !isBox:
		above.after += " " + value
	default:
		p.asides = append(p.asides, strings.TrimPrefix(squeeze(clean(name))+": ", ": ")+value)
	}
}

// neighbours returns the nearest character on each side of a field, if it is near enough to be its label's.
func (p *pdfPage) neighbours(field box) (left, right, above *glyph) {
	const slack, near = 2, 16 // points
	for i := range p.glyphs {
		if p.isSpace(i) {
			continue
		}
		g := p.placed(i)
		isLevel := g.box.middle() > field.bottom && g.box.middle() < field.top
		switch {
		case isLevel && g.box.right <= field.left+slack && (left == nil || g.box.right > left.box.right):
			left = g
		case isLevel && math.Abs(g.box.left-field.right) < near && g.box.left > field.left && (right == nil || g.box.left < right.box.left):
			right = g
		case g.box.middle() > field.top && g.baseline < field.top+near && g.box.left > field.left-near && g.box.right < field.right+slack:
			above = g
		}
	}
	// A label to the left that is another field's already is not this one's.
	if left != nil && left.after != "" && above != nil {
		left = nil
	}
	return left, right, above
}
