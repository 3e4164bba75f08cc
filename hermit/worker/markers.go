package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// ignoreMarkers adds the marker files to the exclude file of dir's repository,
// which is not itself committed. Outside a repository it does nothing.
func ignoreMarkers(dir string) error {
	git := gitcmd.Runner{Dir: dir, Env: internal.WithoutGitPlaces(os.Environ())}
	path, _ := git.Run(context.Background(), "rev-parse", "--git-path", "info/exclude")
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	const patterns = "\n**/" + DoneFile + "\n**/" + StopFile + "\n"
	old, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return hermit.WriteFile(path, []byte(patterns))
	}
	if err != nil || strings.Contains(string(old), patterns) {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(patterns)
	return errors.Join(err, f.Close())
}

// freezeMarkers has a new worktree overlook changes to a marker that the
// repository tracks already, which no exclude file covers.
func (g repos) freezeMarkers(ctx context.Context, dir string) error {
	tracked, err := g.git(ctx, dir, "ls-files", "--", DoneFile, StopFile)
	if err == nil && tracked != "" {
		_, err = g.git(ctx, dir, append([]string{"update-index", "--skip-worktree", "--"}, lines(tracked)...)...)
	}
	return err
}
