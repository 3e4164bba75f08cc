package hook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/gitcmd"
)

const (
	commentAdvice = "Comments here are for people to write. Leave these out and let names and structure say it; " +
		"if one is needed, propose it in your reply. Doc comments, tool directives and moving a comment are fine."
	maxListed  = 20
	gitTimeout = 20 * time.Second
)

// A commentGuard is a mode: deny (or ""), warn or off.
type commentGuard string

func (mode commentGuard) handle(ctx context.Context, in *Input) (Output, error) {
	if mode == "off" || !slices.Contains([]string{"Edit", "Write", "Bash"}, in.Tool) {
		return Output{}, nil
	}
	args, err := in.Args()
	if err != nil {
		return Output{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var found string
	switch {
	case in.Tool == "Bash" && in.Event == PreToolUse:
		return Output{}, takeSnapshot(ctx, in)
	case in.Tool == "Bash":
		found, err = auditCommand(ctx, in, args.Command)
	case in.Event == PreToolUse:
		found, err = auditEdit(ctx, in, args)
	}
	switch {
	case found == "":
		return Output{}, err
	case in.Tool == "Bash":
		return Output{Context: "That command added comments:\n" + found + commentAdvice + " Remove them."}, err
	case mode == "warn":
		return Output{Context: "This change adds comments:\n" + found + commentAdvice, Warning: "New comments:\n" + strings.TrimSpace(found)}, err
	}
	return Output{Block: "This change adds comments:\n" + found + commentAdvice}, err
}

// auditEdit lists the comment lines that an Edit or Write may not bring.
func auditEdit(ctx context.Context, in *Input, args Args) (string, error) {
	file := args.FilePath
	if grammarOf(file) == nil {
		return "", nil
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(in.Cwd, file)
	}
	old, err := readSource(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	updated := args.Content
	if in.Tool == "Edit" {
		// The whole file gives the context: the change may lie inside a string.
		from, to, times := unixLines(args.OldString), unixLines(args.NewString), 1
		if args.ReplaceAll {
			times = -1
		}
		if old = unixLines(old); from != "" && strings.Contains(old, from) {
			updated = strings.Replace(old, from, to, times)
		} else {
			old, updated = from, to
		}
	}
	before, after := prose(file, old), prose(file, updated)
	found, err := unexcused(ctx, in, file, "HEAD", before, after)
	if found == "" {
		rememberCut(in, newLines(after, before))
	}
	return found, err
}

// unexcused lists the new lines in a change, unless it lowers their count. A
// line that the session cut from somewhere, or that rev has, is not new.
func unexcused(ctx context.Context, in *Input, file, rev string, before, after []proseLine) (string, error) {
	added := newLines(before, after)
	if len(added) == 0 || len(after) < len(before) {
		return "", nil
	}
	old := cutLines(in)
	for _, line := range committed(ctx, in, file, rev, added) {
		old[line.Text] = true
	}
	if ctx.Err() != nil {
		return "", fmt.Errorf("ask git about %s: %w", file, ctx.Err())
	}
	added = slices.DeleteFunc(added, func(line proseLine) bool { return old[line.Text] })
	var b strings.Builder
	for _, line := range added[:min(len(added), maxListed)] {
		fmt.Fprintf(&b, "%s line %d: %.120s\n", file, line.Number, line.Text)
	}
	if len(added) > maxListed {
		fmt.Fprintf(&b, "and %d more in %s\n", len(added)-maxListed, file)
	}
	return b.String(), nil
}

// committed returns the prose that rev has in file, and in the files of its
// kind from which lines may have been moved.
func committed(ctx context.Context, in *Input, file, rev string, lines []proseLine) []proseLine {
	dir := filepath.Dir(file)
	for !exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	var patterns strings.Builder
	for _, line := range lines {
		patterns.WriteString(line.Text + "\n")
	}
	// It fails with no match, no commit or no repository.
	out, _ := gitcmd.Runner{Dir: dir, Env: in.Env, Stdin: patterns.String()}.Run(ctx,
		"grep", "-lzIF", "--full-name", "-f", "-", rev, "--", ":(top)*"+filepath.Ext(file))
	const maxSources = 20
	blobs := splitNUL(out)
	relative, _ := filepath.Rel(dir, file)
	var all []proseLine
	for _, blob := range append(blobs[:min(len(blobs), maxSources)], rev+":./"+filepath.ToSlash(relative)) {
		src, _ := git(ctx, in, dir, "cat-file", "blob", blob)
		all = append(all, prose(file, src)...)
	}
	return all
}

// rememberCut notes lines that a change removes, so that a move may take two steps.
func rememberCut(in *Input, lines []proseLine) {
	if len(lines) == 0 {
		return
	}
	path, err := note(in, "cut", in.Session)
	if err != nil {
		return
	}
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		defer f.Close()
		for _, line := range lines {
			fmt.Fprintln(f, line.Text)
		}
	}
}

func cutLines(in *Input) map[string]bool {
	path, _ := note(in, "cut", in.Session)
	data, _ := os.ReadFile(path)
	cut := map[string]bool{}
	for line := range strings.SplitSeq(string(data), "\n") {
		cut[line] = true
	}
	return cut
}

func readSource(file string) (string, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSource {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", file, maxSource>>20)
	}
	data, err := os.ReadFile(file)
	return string(data), err
}

func git(ctx context.Context, in *Input, dir string, args ...string) (string, error) {
	return gitcmd.Runner{Dir: dir, Env: in.Env}.Run(ctx, args...)
}

func splitNUL(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}
