package chrome

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
)

const (
	// maxName bounds a name or a value, in characters. Text is never cut.
	maxName = 300
	// maxOptions bounds the options that are listed under a <select>.
	maxOptions = 25
	// maxIndent keeps a deep page's outline from growing with the square of its depth.
	maxIndent = 20
)

type axTree struct {
	Nodes []*axNode `json:"nodes"`
}

type axNode struct {
	ID         string            `json:"nodeId"`
	Ignored    bool              `json:"ignored"`
	Role       axValue           `json:"role"`
	Name       axValue           `json:"name"`
	Value      axValue           `json:"value"`
	Children   []string          `json:"childIds"`
	Node       cdp.BackendNodeID `json:"backendDOMNodeId"`
	Properties []struct {
		Name  string  `json:"name"`
		Value axValue `json:"value"`
	} `json:"properties"`
}

type axValue struct {
	Value   jsonv2.Value `json:"value"`
	Related []struct {
		Node cdp.BackendNodeID `json:"backendDOMNodeId"`
	} `json:"relatedNodes"`
}

func (v axValue) String() string {
	var s string
	if len(v.Value) == 0 || json.Unmarshal(v.Value, &s) != nil {
		return string(v.Value) // a number or a boolean
	}
	return s
}

func (n *axNode) property(name string) axValue {
	for _, p := range n.Properties {
		if p.Name == name {
			return p.Value
		}
	}
	return axValue{}
}

// A tree is the accessibility tree of one frame.
type tree struct {
	root      *axNode
	nodes     map[string]*axNode
	clickable map[cdp.BackendNodeID]bool
	// labels are the nodes that give a control its name.
	labels map[cdp.BackendNodeID]bool
	// frames are keyed by their <iframe>.
	frames map[cdp.BackendNodeID]*tree
	ref    func(cdp.BackendNodeID) string
}

func newTree(nodes []*axNode, clickable map[cdp.BackendNodeID]bool, ref func(cdp.BackendNodeID) string) *tree {
	t := &tree{
		root: &axNode{}, clickable: clickable, ref: ref,
		nodes: map[string]*axNode{}, labels: map[cdp.BackendNodeID]bool{}, frames: map[cdp.BackendNodeID]*tree{},
	}
	if len(nodes) > 0 {
		t.root = nodes[0]
	}
	for _, n := range nodes {
		t.nodes[n.ID] = n
		for _, label := range n.property("labelledby").Related {
			t.labels[label.Node] = true
		}
	}
	return t
}

// An item is a line of the outline, and those under it.
type item struct {
	role, name string
	state      []string
	// ref is nil unless it can be acted on. Numbers are given as lines are written.
	ref      func() string
	children []item
	// acts says that it or something under it has a ref.
	acts bool
	// open marks text that the next text continues.
	open bool
}

func (t *tree) outline(url string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "page %.*q %.*s\n", maxName, tidy(t.root.Name.String()), maxName, tidy(url))
	writeItems(&out, t.children(t.root), 1)
	return out.String()
}

func writeItems(out *strings.Builder, items []item, depth int) {
	for _, it := range items {
		name := tidy(it.name)
		if it.role == "text" && name == "" {
			continue
		}
		words := []string{it.role}
		if name != "" {
			words = append(words, strconv.Quote(name))
		}
		words = append(words, it.state...)
		if it.ref != nil {
			words = append(words, it.ref())
		}
		out.WriteString(strings.Repeat("  ", min(depth, maxIndent)) + strings.Join(words, " ") + "\n")
		writeItems(out, it.children, depth+1)
	}
}

// children returns what is under n, with each run of text as one item.
func (t *tree) children(n *axNode) (items []item) {
	var all []item
	for _, id := range n.Children {
		if child := t.nodes[id]; child != nil {
			all = append(all, t.items(child)...)
		}
	}
	for len(all) > 0 {
		it := all[0]
		all = all[1:]
		if it.open {
			run := []string{it.name}
			for ; len(all) > 0 && all[0].open; all = all[1:] {
				run = append(run, all[0].name)
			}
			it.name = strings.Join(run, "")
		}
		items = append(items, it)
	}
	return items
}

// items returns the lines for n: its own, or its children's if it adds nothing.
func (t *tree) items(n *axNode) []item {
	role := n.Role.String()
	switch {
	case role == "InlineTextBox" || role == "ListMarker":
		return nil
	case n.Ignored:
		return closed(t.children(n))
	case role == "StaticText" || role == "LineBreak":
		return []item{{role: "text", name: n.Name.String(), open: true}}
	}
	it := item{role: plainRole(role), name: clip(n.Name.String()), state: stateOf(n)}
	editable := n.property("editable").String() != "" && n.property("focusable").String() == "true"
	switch {
	case it.role == "iframe":
		if inner := t.frames[n.Node]; inner != nil {
			it.name = cmp.Or(it.name, clip(inner.root.Name.String()))
			it.children = inner.children(inner.root)
		} else {
			it.state = append(it.state, "unread")
		}
	case editable && it.role == "generic":
		it.role = "textbox"
	case editable && it.role != "link", isOneField(it.role):
	default:
		it.children = t.children(n)
	}
	it.acts = slices.ContainsFunc(it.children, func(child item) bool { return child.acts })

	if role == "LabelText" && t.labels[n.Node] { // its control has these words as its name
		return slices.DeleteFunc(it.children, func(child item) bool { return child.role == "text" })
	}
	// What listens for clicks on behalf of the controls inside it is not one itself.
	listens := (t.clickable[n.Node] || n.property("focusable").String() == "true") && !it.acts
	if n.Node != 0 && (editable || isControl(it.role) || listens) {
		it.ref, it.acts = func() string { return t.ref(n.Node) }, true
	}
	return shorten(it)
}

// shorten leaves out what a line says twice, and lines that say nothing.
func shorten(it item) []item {
	switch it.role {
	case "menulistpopup":
		return options(it.children)
	case "strong", "emphasis", "code", "mark", "time", "abbr", "subscript", "superscript", "insertion":
		if it.ref == nil {
			return it.children
		}
	case "generic", "none", "paragraph", "labeltext", "rowgroup", "section", "legend", "layouttable", "layouttablerow", "layouttablecell":
		if it.ref != nil {
			it.role = "clickable"
		} else if tidy(it.name) == "" {
			return closed(it.children)
		}
	}
	it.children = slices.DeleteFunc(it.children, func(child item) bool { return child.role == "text" && tidy(child.name) == "" })
	if it.role == "row" {
		if cells, ok := words(it.children, " | ", "cell", "columnheader", "rowheader"); ok {
			it.name, it.children = cells, nil
		}
	}
	if (it.role == "row" || it.role == "cell") && it.acts && len(it.children) > 0 {
		it.name = "" // which is all the words under it
	}
	text, plain := words(it.children, " ", "text", "image")
	switch {
	case len(it.children) == 0:
	case plain && it.name == "" && it.role != "iframe" && (len(it.children) == 1 || it.ref != nil):
		it.name, it.children = text, nil
	case plain && squeezed(text) == squeezed(it.name):
		it.children = nil
	case it.ref == nil && len(it.children) == 1 && (it.role == "listitem" || it.role == "cell"):
		return closed(it.children)
	}
	empty := it.name == "" && it.ref == nil && len(it.children) == 0 && len(it.state) == 0
	if empty && it.role != "cell" {
		return nil
	}
	return []item{it}
}

// options lists those of a <select>, which are chosen by name.
func options(all []item) []item {
	shown := all[:min(len(all), maxOptions)]
	for i := range shown {
		shown[i].ref = nil
	}
	if more := len(all) - len(shown); more > 0 {
		shown = append(shown, item{role: fmt.Sprintf("… %d more options", more)})
	}
	return shown
}

// words joins the names of items, if all are bare lines with one of the roles.
func words(items []item, separator string, roles ...string) (string, bool) {
	var names []string
	for _, it := range items {
		if it.ref != nil || len(it.children) > 0 || !slices.Contains(roles, it.role) {
			return "", false
		}
		names = append(names, it.name)
	}
	return strings.Join(names, separator), true
}

// closed keeps the text of a block from running into its neighbours'.
func closed(items []item) []item {
	for i := range items {
		items[i].open = false
	}
	return items
}

func stateOf(n *axNode) (state []string) {
	if value := clip(n.Value.String()); value != "" {
		state = append(state, "value="+strconv.Quote(value))
	}
	for _, p := range n.Properties {
		switch value := p.Value.String(); p.Name {
		case "checked", "pressed", "selected", "expanded", "disabled", "readonly", "required", "invalid", "modal", "focused":
			switch value {
			case "mixed":
				state = append(state, value)
			case "true":
				state = append(state, p.Name)
			}
		case "level":
			if n.Role.String() == "heading" {
				state = append(state, "level="+value)
			}
		}
	}
	return state
}

// plainRole replaces Chrome's own names for what ARIA has no role for.
func plainRole(role string) string {
	switch role {
	case "DisclosureTriangle", "DisclosureTriangleGrouped", "ToggleButton", "PopUpButton":
		return "button"
	case "IframePresentational":
		return "iframe"
	case "InputTime":
		return "timefield"
	case "Date", "DateTime":
		return strings.ToLower(role) + "field"
	}
	return strings.ToLower(role)
}

// isOneField reports whether a role's parts are of no use one by one.
func isOneField(role string) bool {
	return role == "datefield" || role == "datetimefield" || role == "timefield" || role == "colorwell" || role == "slider"
}

func isControl(role string) bool {
	switch role {
	case "button", "link", "textbox", "searchbox", "combobox", "listbox", "option", "checkbox", "radio", "switch", "spinbutton",
		"tab", "menuitem", "menuitemcheckbox", "menuitemradio", "treeitem":
		return true
	}
	return isOneField(role)
}

// tidy puts a page's text on one line, with nothing that a terminal would obey.
func tidy(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func squeezed(text string) string { return strings.ReplaceAll(tidy(text), " ", "") }

func clip(text string) string {
	if short := fmt.Sprintf("%.*s", maxName, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
