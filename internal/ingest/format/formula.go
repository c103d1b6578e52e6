package format

import (
	"cmp"
	"slices"
	"strings"
)

// formula writes Office's equations and MathML on one line, as in (a+b)/2 and x^2.
type formula struct {
	terms []term // those that are open, the outermost first
	size  int
}

type term struct {
	name  string
	parts []string
	// signs are Office's choice of brackets, operator or accent, by the name of the setting.
	signs map[string]string
}

func (f *formula) isOpen() bool { return len(f.terms) > 0 }

func (f *formula) open(name string) { f.terms = append(f.terms, term{name: name}) }

func (f *formula) text(text string) {
	if top := &f.terms[len(f.terms)-1]; !isBlank(text) {
		top.parts = append(top.parts, clean(text))
		f.size += len(text)
	}
}

// set records a setting, which lies two elements below the term that it is for.
func (f *formula) set(name, value string) {
	if len(f.terms) > 2 {
		owner := &f.terms[len(f.terms)-3]
		if owner.signs == nil {
			owner.signs = map[string]string{}
		}
		owner.signs[name] = shorten(clean(value))
	}
}

// close ends a term. If it was the outermost, it returns the whole.
func (f *formula) close() string {
	ended := f.terms[len(f.terms)-1]
	f.terms = f.terms[:len(f.terms)-1]
	if !f.isOpen() {
		f.size = 0
		return ended.String()
	}
	if !strings.HasSuffix(ended.name, "Pr") && !strings.HasPrefix(ended.name, "annotation") {
		top := &f.terms[len(f.terms)-1]
		top.parts = append(top.parts, ended.String())
		f.size++
	}
	return ""
}

// closeAll ends a formula early, and returns what it had.
func (f *formula) closeAll() (whole string) {
	for f.isOpen() {
		whole = f.close()
	}
	return whole
}

func (t term) sign(name, usual string) string {
	if sign, isSet := t.signs[name]; isSet {
		return sign
	}
	return usual
}

// stacked stands on both sides of a fraction or a script until its neighbours are known. See joinTerms.
const stacked = "\x00"

func (t term) String() string {
	part := func(i int) string {
		if i >= len(t.parts) {
			return ""
		}
		return strings.Trim(t.parts[i], stacked)
	}
	script := func(mark string, i int) string {
		if part(i) == "" {
			return ""
		}
		return mark + asTerm(part(i))
	}
	switch t.name {
	case "f", "mfrac":
		return stacked + asTerm(part(0)) + "/" + asTerm(part(1)) + stacked
	case "sSup", "msup", "limUpp", "mover":
		return part(0) + script("^", 1) + stacked
	case "sSub", "msub", "limLow", "munder":
		return part(0) + script("_", 1) + stacked
	case "sSubSup", "msubsup", "munderover":
		return part(0) + script("_", 1) + script("^", 2) + stacked
	case "sPre":
		return stacked + script("_", 0) + script("^", 1) + " " + part(2)
	case "nary":
		return t.sign("chr", "∫") + script("_", 0) + script("^", 1) + " " + part(2)
	case "rad":
		return root(part(len(t.parts)-1+max(0, 1-len(t.parts))), cmp.Or(t.parts[:max(0, len(t.parts)-1)]...))
	case "mroot":
		return root(part(0), part(1))
	case "msqrt":
		return root(joinTerms(t.parts, ""), "")
	case "d":
		return t.sign("begChr", "(") + joinTerms(t.parts, t.sign("sepChr", "|")) + t.sign("endChr", ")")
	case "mfenced":
		return "(" + joinTerms(t.parts, ", ") + ")"
	case "acc":
		return part(0) + t.sign("chr", "\u0302")
	case "func":
		return joinTerms(t.parts, " ")
	case "mr", "mtr":
		return joinTerms(t.parts, ", ")
	case "m", "mtable", "eqArr", "oMathPara":
		return joinTerms(t.parts, "; ")
	}
	return joinTerms(t.parts, "")
}

func root(of, degree string) string {
	if degree == "" {
		return "√" + asTerm(of) + stacked
	}
	return asTerm(of) + "^(1/" + asTerm(degree) + ")"
}

// joinTerms parts a fraction or a script from a letter or a digit beside it, so that 2½ is not 21/2.
func joinTerms(parts []string, separator string) string {
	pieces := slices.DeleteFunc(strings.Split(strings.Join(parts, separator), stacked), func(piece string) bool { return piece == "" })
	var joined strings.Builder
	for i, piece := range pieces {
		if i > 0 && !strings.ContainsAny(piece[:1], " +-=<>),;.") && !strings.ContainsAny(pieces[i-1][len(pieces[i-1])-1:], " +-=<>(") {
			joined.WriteByte(' ')
		}
		joined.WriteString(piece)
	}
	return joined.String()
}
