package format

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

const (
	listLevels = 9
	// maxStyleDepth bounds a chain of styles that are based on each other, which may be a loop.
	maxStyleDepth = 20
)

var (
	headingStyle = regexp.MustCompile(`(?i)^heading ?([1-9])$`)
	levelNumber  = regexp.MustCompile(`%[1-9]`)
)

// wordStyles holds a Word document's styles and lists, and counts the lists' items.
type wordStyles struct {
	styles map[string]*wordStyle
	lists  map[string]*wordList
	plans  map[string]*listPlan
}

// wordStyle is what a style, or a paragraph's own settings, says of it.
type wordStyle struct {
	id, basedOn string
	heading     int
	isTitle     bool
	list        string
	listLevel   int // from 1, or 0 if it is not said
	run         wordRun
}

type wordRun struct {
	look

	isHidden bool
}

// listPlan is an abstractNum. The lists that share one carry on each other's numbers.
type listPlan struct {
	levels  [listLevels]*listLevel
	linksTo string // the style whose list it stands for
	counts  [listLevels]int
	isBegun [listLevels]bool
}

type listLevel struct {
	start, restartsAfter int
	numerals, pattern    string
	style                string
	isLegal              bool // it shows every level in digits
}

type wordList struct {
	plan     string
	levels   [listLevels]*listLevel // in place of the plan's
	restarts [listLevels]*int       // until its first item at that level
}

func (r *wordRun) set(e element) {
	switch e.name {
	case "strike", "dstrike":
		r.isStruck = e.isOn() || r.isStruck && e.name == "dstrike"
	case "vanish":
		r.isHidden = e.isOn()
	case "vertAlign":
		r.height = heightOf(e.get("val"))
	}
}

func heightOf(alignment string) int {
	switch alignment {
	case "superscript":
		return 1
	case "subscript":
		return -1
	}
	return 0
}

func (s *wordStyle) set(e element) {
	switch value := e.get("val"); e.name {
	case "outlineLvl":
		if level := whole(value, -1); level >= 0 && level < maxHeadingLevel {
			s.heading = level + 1
		}
	case "numPr":
		s.list = cmp.Or(s.list, "unnamed")
	case "numId":
		s.list = value
	case "ilvl":
		s.listLevel = levelOf(value) + 1
	}
}

func levelOf(text string) int { return min(max(whole(text, 0), 0), listLevels-1) }

func levelOfHeading(name string) int {
	if found := headingStyle.FindStringSubmatch(name); found != nil {
		return int(found[1][0] - '0')
	}
	return 0
}

func readWordStyles(b *bundle) (*wordStyles, error) {
	w := &wordStyles{styles: map[string]*wordStyle{}, lists: map[string]*wordList{}, plans: map[string]*listPlan{}}
	style := &wordStyle{}
	err := b.walk("word/styles.xml", xmlVisitor{skipped: append([]string{"tblStylePr"}, wordSkipped...), open: func(e element) {
		switch {
		case e.name == "style":
			style = &wordStyle{}
			w.styles[e.get("styleId")] = style
			b.hold(e.get("styleId"))
		case e.name == "name": // an id is translated, and the name is not
			style.heading, style.isTitle = levelOfHeading(e.get("val")), strings.EqualFold(e.get("val"), "title")
		case e.name == "basedOn":
			style.basedOn = e.get("val")
			b.hold(style.basedOn)
		case e.parent == "rPr":
			style.run.set(e)
		case e.name != "outlineLvl" || style.heading == 0:
			style.set(e)
		}
	}})
	if err != nil {
		return nil, err
	}
	return w, w.readLists(b)
}

func (w *wordStyles) readLists(b *bundle) error {
	plan, list, level, index := &listPlan{}, &wordList{}, &listLevel{}, 0
	return b.walk("word/numbering.xml", xmlVisitor{skipped: []string{"pPr", "rPr", "Choice"}, open: func(e element) {
		value := e.get("val")
		b.hold(value, e.get("abstractNumId"), e.get("numId"))
		switch e.name {
		case "abstractNum":
			plan = &listPlan{}
			w.plans[e.get("abstractNumId")] = plan
		case "numStyleLink":
			plan.linksTo = value
		case "num":
			list = &wordList{}
			w.lists[e.get("numId")] = list
		case "abstractNumId":
			list.plan = value
		case "lvlOverride":
			index = levelOf(e.get("ilvl"))
		case "startOverride":
			list.restarts[index] = new(whole(value, 1))
		case "lvl":
			index = levelOf(e.get("ilvl"))
			if level = (&listLevel{restartsAfter: index}); e.parent == "lvlOverride" {
				list.levels[index] = level
			} else {
				plan.levels[index] = level
			}
		default:
			level.set(e)
		}
	}})
}

func (l *listLevel) set(e element) {
	switch value := e.get("val"); e.name {
	case "start":
		l.start = whole(value, 0)
	case "numFmt":
		l.numerals = value
	case "lvlText":
		l.pattern = shorten(clean(value))
	case "lvlRestart":
		l.restartsAfter = whole(value, 0)
	case "pStyle":
		l.style = value
	case "isLgl":
		l.isLegal = e.isOn()
	}
}

// style returns a style with all that it inherits.
func (w *wordStyles) style(id string) wordStyle {
	found := wordStyle{id: id, isTitle: w.styles[id] != nil && w.styles[id].isTitle}
	for depth := 0; depth < maxStyleDepth && id != ""; depth++ {
		style := cmp.Or(w.styles[id], &wordStyle{})
		found.heading = cmp.Or(found.heading, style.heading, levelOfHeading(id))
		found.list, found.listLevel, found.run = cmp.Or(found.list, style.list), cmp.Or(found.listLevel, style.listLevel), cmp.Or(found.run, style.run)
		id = style.basedOn
	}
	return found
}

// label counts a paragraph as an item of its list, and returns what stands before it, such as "7.1 ".
func (w *wordStyles) label(p wordStyle) string {
	if p.list == "" || p.list == "0" {
		return ""
	}
	list := cmp.Or(w.lists[p.list], &wordList{})
	plan := cmp.Or(w.plans[list.plan], &listPlan{})
	if linked := w.lists[w.style(plan.linksTo).list]; linked != nil {
		plan = cmp.Or(w.plans[linked.plan], plan)
	}
	var levels [listLevels]*listLevel
	index := max(0, p.listLevel-1)
	for i := range levels {
		levels[i] = cmp.Or(list.levels[i], plan.levels[i], &listLevel{numerals: "bullet", restartsAfter: i})
		if p.listLevel == 0 && p.id != "" && levels[i].style == p.id {
			index = i
		}
	}
	for i, level := range levels {
		switch {
		case i <= index && list.restarts[i] != nil:
			plan.counts[i], plan.isBegun[i], list.restarts[i] = *list.restarts[i], true, nil
		case i <= index && !plan.isBegun[i]:
			plan.counts[i], plan.isBegun[i] = level.start, true
		case i == index:
			plan.counts[i]++
		case i > index && index < level.restartsAfter:
			plan.isBegun[i] = false
		}
	}
	return levels[index].label(levels, plan.counts)
}

func (l *listLevel) label(levels [listLevels]*listLevel, counts [listLevels]int) string {
	if isBox := l.pattern == "☐" || l.pattern == "☑" || l.pattern == "☒"; isBox {
		return "- " + checkBox(l.pattern != "☐") + " "
	} else if l.numerals == "bullet" {
		return "- "
	}
	return strings.TrimLeft(levelNumber.ReplaceAllStringFunc(l.pattern, func(mark string) string {
		i := mark[1] - '1'
		if l.isLegal {
			return strconv.Itoa(counts[i])
		}
		return numeral(counts[i], levels[i].numerals)
	})+" ", " ")
}
