package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	diffPatience = 30 * time.Second
	// A patch beyond these is easier to read as a file.
	inlineBytes, inlineLines = 3000, 60
	// listedFiles is the most files that an answer names.
	listedFiles = 20
)

// showDiff is the command /diff.
func showDiff(ctx context.Context, b *bridge.Bridge, _ hermit.Message, _ string) (hermit.Reply, error) {
	return Diff(ctx, b, b.Agent.WorkDir(), "")
}

// Diff returns what /diff would answer in b's chat for any folder: how it differs
// from the commit of that hash, or if hash is empty from the last.
func Diff(ctx context.Context, b *bridge.Bridge, dir, hash string) (hermit.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, diffPatience)
	defer cancel()
	change, err := gitcmd.Since(ctx, dir, hash)
	switch {
	case errors.Is(err, gitcmd.ErrNoRepository) && dir != b.Agent.WorkDir():
		return hermit.Reply{Text: code(dir) + " is not in a git repository."}, nil
	case errors.Is(err, gitcmd.ErrNoRepository):
		return hermit.Reply{Text: fmt.Sprintf("%s is not in a git repository. To have %s work in one, set `dir` in %s.",
			code(dir), b.Agent.Name, code(b.Agent.Name+".toml"))}, nil
	case err != nil && ctx.Err() != nil:
		return hermit.Reply{}, fmt.Errorf("git did not get through %s in %s", dir, diffPatience)
	case err != nil:
		return hermit.Reply{}, err
	}

	reply := hermit.Reply{Text: summary(change, dir)}
	file := "uncommitted.diff"
	if hash != "" {
		file = "change.diff"
	}
	switch {
	case len(change.Files) == 0 && len(change.Nested) == 0 && hash != "":
		reply.Text = "Nothing has changed in " + code(dir) + "."
	case len(change.Files) == 0:
	case change.Patch == "":
		reply.Text += fmt.Sprintf("\n\n%s\n\nThe patch is over %d MiB, which is too much to send.", fileList(change.Files), gitcmd.MaxPatch>>20)
	case fitsInline(change.Patch):
		fence := backticks(change.Patch, 3)
		reply.Text += "\n\n" + fence + "diff\n" + change.Patch + fence
	default:
		reply.Text += "\n\n" + fileList(change.Files)
		reply.Files = []string{b.Agent.Private(file)}
		err = internal.WriteFile(reply.Files[0], []byte(change.Patch), internal.Cached)
	}
	return reply, err
}

func summary(change gitcmd.Change, dir string) string {
	var added, removed int
	for _, f := range change.Files {
		added += f.Added
		removed += f.Removed
	}
	text := fmt.Sprintf("%d files changed in %s: +%d −%d", len(change.Files), code(dir), added, removed)
	switch len(change.Files) {
	case 0:
		text = "Nothing is uncommitted in " + code(dir) + "."
	case 1:
		text = strings.Replace(text, "files", "file", 1)
	}
	if len(change.Nested) > 0 {
		text += "\n\nRepositories of their own are left out:\n\n" + bullets(change.Nested, code)
	}
	return text
}

func fileList(files []gitcmd.File) string {
	return bullets(files, func(f gitcmd.File) string {
		if f.Binary {
			return code(f.Path) + " binary"
		}
		return fmt.Sprintf("%s +%d −%d", code(f.Path), f.Added, f.Removed)
	})
}

func bullets[T any](items []T, word func(T) string) string {
	var lines []string
	for _, item := range items[:min(len(items), listedFiles)] {
		lines = append(lines, "- "+word(item))
	}
	if more := len(items) - listedFiles; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// fitsInline reports whether a chat would show a patch whole, and as it is.
func fitsInline(patch string) bool {
	return len(patch) <= inlineBytes && strings.Count(patch, "\n") <= inlineLines && utf8.ValidString(patch) &&
		!strings.ContainsFunc(patch, func(c rune) bool { return c != '\n' && c != '\t' && unseen(c) })
}

func unseen(c rune) bool { return unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) }

// code sets a file's name in Markdown, whatever it holds.
func code(name string) string {
	name = strings.Map(func(c rune) rune {
		if unseen(c) {
			return unicode.ReplacementChar
		}
		return c
	}, name)
	ticks := backticks(name, 1)
	if len(ticks) > 1 {
		name = " " + name + " "
	}
	return ticks + name + ticks
}

// backticks returns a run of at least n that text does not have.
func backticks(text string, n int) string {
	run := strings.Repeat("`", n)
	for strings.Contains(text, run) {
		run += "`"
	}
	return run
}
