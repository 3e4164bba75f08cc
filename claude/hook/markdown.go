package hook

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

func stripMarkdown(_ context.Context, in *Input) (Output, error) {
	if in.Event != PreToolUse || in.Tool != replyTool && in.Tool != telegramTools+"edit_message" {
		return Output{}, nil
	}
	var args struct{ Text, Format string }
	if err := json.Unmarshal(in.ToolInput, &args); err != nil {
		return Output{}, err
	}
	if args.Format != "" && args.Format != "text" {
		return Output{}, nil // Telegram renders that markup
	}
	plain := plainText(args.Text)
	if plain == args.Text || strings.TrimSpace(plain) == "" {
		return Output{}, nil
	}
	input, err := in.With("text", plain)
	return Output{ToolInput: input}, err
}

// plainText removes Markdown's marks. It goes line by line, so that numbering,
// indentation and spacing stay as they were written.
func plainText(markdown string) string {
	inline := parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1), util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized(parser.NewAutoLinkParser(), 3), util.Prioritized(parser.NewEmphasisParser(), 4),
		),
	)
	fenceLine := regexp.MustCompile("^(```+|~~~+)[^`]*$")
	lead := regexp.MustCompile(`^([ \t>]*)(#{1,6} +|\* +)?`)
	var lines []string
	var fence string
	for line := range strings.SplitSeq(markdown, "\n") {
		trimmed := strings.TrimSpace(line)
		switch opening := fenceLine.FindStringSubmatch(trimmed); {
		case fence != "" && strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "":
			fence = ""
		case fence != "" || trimmed == "":
			lines = append(lines, line)
		case opening != nil:
			fence = opening[1]
		default:
			m := lead.FindStringSubmatch(line)
			source := []byte(strings.TrimSpace(line[len(m[0]):]))
			if strings.HasPrefix(m[2], "*") {
				m[1] += "• "
			}
			lines = append(lines, m[1]+plainInline(inline.Parse(text.NewReader(source)), source))
		}
	}
	return strings.Join(lines, "\n")
}

func plainInline(parent ast.Node, source []byte) string {
	var b strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		inner := plainInline(n, source)
		switch n := n.(type) {
		case *ast.Text:
			inner = string(n.Segment.Value(source))
			if parent.Kind() != ast.KindCodeSpan {
				inner = unstruck(inner)
			}
		case *ast.AutoLink:
			inner = string(n.Label(source))
		case *ast.Link:
			inner = withURL(inner, string(n.Destination))
		case *ast.Image:
			inner = withURL(inner, string(n.Destination))
		case *ast.Emphasis:
			mark := literalMark(n, source)
			inner = mark + inner + mark
		}
		b.WriteString(inner)
	}
	return b.String()
}

func unstruck(s string) string {
	if parts := strings.Split(s, "~~"); len(parts)%2 == 1 && !strings.Contains(s, "~~~") {
		return strings.Join(parts, "")
	}
	return s
}

func withURL(label, url string) string {
	if label == "" || label == url {
		return url
	}
	return label + " (" + url + ")"
}

// literalMark returns the delimiter of what parses as emphasis and is not meant
// so, as in 2*3*4, __init__.py or src/**/a/**/b.
func literalMark(n *ast.Emphasis, source []byte) string {
	first, ok := n.FirstChild().(*ast.Text)
	last, okLast := n.LastChild().(*ast.Text)
	if !ok || !okLast || first.Segment.Start < n.Level || last.Segment.Stop+n.Level > len(source) {
		return ""
	}
	around := lexer{src: string(source), pos: first.Segment.Start - n.Level}
	mark, before := around.rest()[:n.Level], around.peek(-1)
	around.pos = last.Segment.Stop + n.Level
	glued := func(c byte) bool { return isLetter(c) || isDigit(c) || c == '/' }
	if glued(before) && (glued(around.peek(0)) || around.at(".")) || mark[0] == '_' && (around.at("(") || around.at(".") && glued(around.peek(1))) {
		return mark
	}
	return ""
}
