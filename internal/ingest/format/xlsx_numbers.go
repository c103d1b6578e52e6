package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/nfp"
)

// maxFormatCode is Excel's own limit, in characters, with room for those of several bytes.
const maxFormatCode = 4 * 255

// numberFormat is what a cell's format says that its number means. The number is written in full, and a date as in
// 2025-03-31, as the form that a sheet shows depends on who opens it.
type numberFormat struct {
	hasDate, hasTime, isDuration bool
	isPercent                    bool
	digits                       int    // the least before the point, as in a postcode
	decimals                     int    // the least after it
	before, after                string // such as a currency or a unit
}

// builtInFormat returns one of those that the standard gives only a number.
func builtInFormat(id int) numberFormat {
	isTime := id >= 18 && id <= 22 || id >= 32 && id <= 35 || id == 45 || id == 47
	isDate := id >= 14 && id <= 17 || id == 22 || id >= 27 && id <= 31 || id == 36 || id >= 50 && id <= 58
	return numberFormat{hasDate: isDate, hasTime: isTime, isDuration: id == 46, isPercent: id == 9 || id == 10}
}

func parseNumberFormat(code string) (format numberFormat) {
	if len(code) > maxFormatCode {
		return format
	}
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code)
	if len(sections) == 0 {
		return format
	}
	words, isWhole, isDecimal, hasMonth := &format.before, true, false, false
	for _, token := range sections[0].Items {
		switch value := strings.ToLower(token.TValue); token.TType {
		case nfp.TokenTypeDateTimes:
			format.hasDate = format.hasDate || strings.ContainsAny(value, "yde") || strings.HasPrefix(value, "mmm")
			format.hasTime = format.hasTime || strings.ContainsAny(value, "hs")
			hasMonth = true
		case nfp.TokenTypeElapsedDateTimes:
			format.isDuration = true
		case nfp.TokenTypePercent:
			format.isPercent = true
		case nfp.TokenTypeDecimalPoint, nfp.TokenTypeExponential, nfp.TokenTypeFraction:
			isWhole, isDecimal, format.decimals = false, token.TType == nfp.TokenTypeDecimalPoint, 0
		case nfp.TokenTypeZeroPlaceHolder, nfp.TokenTypeHashPlaceHolder, nfp.TokenTypeDigitalPlaceHolder, nfp.TokenTypeGeneral:
			if words, format.after = &format.after, ""; isWhole {
				format.digits += strings.Count(value, "0")
			} else if isDecimal {
				format.decimals += strings.Count(value, "0")
			}
		case nfp.TokenTypeLiteral:
			*words += token.TValue
		case nfp.TokenTypeCurrencyLanguage:
			*words += currencyOf(token)
		}
	}
	format.hasDate = format.hasDate || hasMonth && !format.hasTime && !format.isDuration
	return format.withoutLayout(code)
}

func currencyOf(token nfp.Token) string {
	for _, part := range token.Parts {
		if part.Token.TType == nfp.TokenSubTypeCurrencyString {
			return part.Token.TValue
		}
	}
	return ""
}

// withoutLayout drops the literals that only align a number, and a word for thousands, as the number is not scaled.
func (n numberFormat) withoutLayout(code string) numberFormat {
	const layout = " ()-_*"
	n.before, n.after = clean(strings.TrimLeft(n.before, layout)), clean(strings.TrimRight(n.after, layout))
	first, _, _ := strings.Cut(code, ";")
	if last := strings.LastIndexAny(first, "0#"); last >= 0 && strings.HasPrefix(first[last+1:], ",") {
		n.after = ""
	}
	if strings.HasSuffix(n.after, "%") && n.isPercent {
		n.after = ""
	}
	return n
}

func (n numberFormat) show(stored string, is1904 bool) string {
	const lastDay, secondsInDay = 2958465, 24 * 60 * 60 // the last of the year 9999
	value, err := strconv.ParseFloat(strings.TrimSpace(stored), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return stored
	}
	if !n.hasDate && !n.hasTime && !n.isDuration {
		return n.showNumber(value)
	}
	if value < 0 || value > lastDay {
		return numberFormat{}.showNumber(value)
	}
	seconds := int(math.Round(value * secondsInDay))
	clock := strings.TrimSuffix(fmt.Sprintf(":%02d:%02d", seconds/60%60, seconds%60), ":00")
	if n.isDuration || !n.hasDate && seconds < secondsInDay {
		return fmt.Sprintf("%02d%s", seconds/3600, clock)
	}
	day := time.Date(1899, 12, 30, 0, 0, seconds, 0, time.UTC)
	if is1904 {
		day = day.AddDate(0, 0, 1462)
	} else if value < 60 { // Excel takes 1900 for a leap year
		day = day.AddDate(0, 0, 1)
	}
	if n.hasTime {
		return day.Format("2006-01-02 15") + clock
	}
	return day.Format(time.DateOnly)
}

func (n numberFormat) showNumber(value float64) string {
	sign := ""
	if value < 0 {
		sign, value = "-", -value
	}
	if n.isPercent {
		value, n.after = 100*value, "%"+n.after
	}
	// Excel keeps 15 digits. Any more are what binary fractions leave over.
	digits := strconv.FormatFloat(value, 'g', 15, 64)
	if rounded, err := strconv.ParseFloat(digits, 64); err == nil && rounded < 1e21 && rounded > 1e-9 {
		digits = strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	integer, fraction, _ := strings.Cut(digits, ".")
	if len(fraction) < n.decimals && !strings.Contains(digits, "e") {
		digits = integer + "." + fraction + strings.Repeat("0", n.decimals-len(fraction))
	}
	return sign + n.before + strings.Repeat("0", max(0, n.digits-len(integer))) + digits + n.after
}
