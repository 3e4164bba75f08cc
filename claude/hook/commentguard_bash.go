package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/shell"
)

// maxWatched bounds the work around each command.
const maxWatched = 2000

// A snapshot is the prose of a folder before a command.
type snapshot struct {
	Root string
	// Head is the commit that stands for the files that are not in Files, if any.
	Head  string
	Files map[string][]proseLine
}

func snapshotPath(in *Input) (string, error) { return note(in, "snapshot", in.Session, in.ToolUseID) }

func takeSnapshot(ctx context.Context, in *Input) error {
	s := snapshot{Root: cmp.Or(in.Project(), "."), Files: map[string][]proseLine{}}
	out, err := git(ctx, in, cmp.Or(in.Cwd, s.Root), "rev-parse", "--show-toplevel", "HEAD")
	if err == nil {
		s.Root, s.Head, _ = strings.Cut(strings.TrimSpace(out), "\n")
	}
	names, err := s.changed(ctx, in)
	if err != nil {
		return err
	}
	for _, name := range names {
		s.Files[name] = s.now(name)
	}
	path, err := snapshotPath(in)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(s) // strings and numbers cannot fail
	return os.WriteFile(path, data, 0o600)
}

func (s snapshot) now(name string) []proseLine {
	src, _ := readSource(filepath.Join(s.Root, name)) // a file that is gone has none
	return prose(name, src)
}

// changed lists the source files that differ from Head, or without one all of them.
func (s snapshot) changed(ctx context.Context, in *Input) (names []string, err error) {
	if s.Head != "" {
		tracked, errDiff := git(ctx, in, s.Root, "diff", "--name-only", "-z", "--no-renames", s.Head, "--")
		untracked, errList := git(ctx, in, s.Root, "ls-files", "-z", "--others", "--exclude-standard")
		names, err = splitNUL(tracked+untracked), errors.Join(errDiff, errList)
	} else {
		err = fs.WalkDir(os.DirFS(s.Root), ".", func(name string, e fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case !e.IsDir():
				names = append(names, name)
			case name != "." && (e.Name()[0] == '.' || slices.Contains([]string{"node_modules", "vendor", "venv", "target"}, e.Name())):
				return fs.SkipDir
			}
			if len(names) > 10*maxWatched {
				return fmt.Errorf("%s is too large to audit commands without git", s.Root)
			}
			return ctx.Err()
		})
	}
	names = slices.DeleteFunc(names, func(name string) bool { return grammarOf(name) == nil })
	if len(names) > maxWatched {
		err = fmt.Errorf("%s has over %d uncommitted source files, so commands are not audited", s.Root, maxWatched)
	}
	return names, err
}

// auditCommand lists the comment lines that a finished command has added.
func auditCommand(ctx context.Context, in *Input, command string) (string, error) {
	path, err := snapshotPath(in)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", nil // the hook before the command has said why
	}
	_ = os.Remove(path)
	var s snapshot
	if err := json.Unmarshal(data, &s); err != nil {
		return "", err
	}
	names, err := s.changed(ctx, in)
	if err != nil {
		return "", err
	}
	names = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(s.Files)))))

	byGit, spelled := gitRewritesFiles(command), strings.Join(strings.Fields(command), " ")
	type change struct {
		file          string
		before, after []proseLine
	}
	var changes []change
	for _, name := range names {
		after := s.now(name)
		before, ok := s.Files[name]
		if !ok && s.Head != "" && len(after) > 0 {
			src, _ := git(ctx, in, s.Root, "cat-file", "blob", s.Head+":"+name)
			before = prose(name, src)
		}
		rememberCut(in, newLines(after, before)) // for all files first: the command may be mv
		if byGit {
			// What git brought is others' work. Only what the command spells out is the model's.
			after = slices.DeleteFunc(newLines(before, after), func(line proseLine) bool { return !strings.Contains(spelled, line.Text) })
			before = nil
		}
		changes = append(changes, change{filepath.Join(s.Root, name), before, after})
	}
	var report []string
	for _, c := range changes {
		found, err := unexcused(ctx, in, c.file, cmp.Or(s.Head, "HEAD"), c.before, c.after)
		if err != nil {
			return "", err
		}
		if found != "" {
			if report = append(report, found); len(report) == maxListed {
				break
			}
		}
	}
	return strings.Join(report, ""), nil
}

// gitRewritesFiles reports whether command may have git change the working tree.
func gitRewritesFiles(command string) bool {
	errFound := errors.New("found")
	walk := shell.Walker{Visit: func(argv []string) error {
		if argv[0] == "gh" && (slices.Contains(argv, "checkout") || slices.Contains(argv, "clone")) {
			return errFound
		}
		// Any other subcommand may be an alias for checkout.
		leavesFiles := []string{"add", "blame", "branch", "commit", "config", "diff", "fetch", "grep", "init", "log", "ls-files", "push", "rev-parse", "show", "status", "tag"}
		if argv[0] == "git" && !slices.Contains(leavesFiles, argv[1]) {
			return errFound
		}
		return nil
	}}
	err := walk.Walk(command)
	return errors.Is(err, errFound) || err != nil && strings.Contains(command, "git ")
}
