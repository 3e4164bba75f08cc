package codex_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestATranscriptHasItsImagesAndSubagents(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.open(hermit.Spec{})
	stop := r.hang(s, spawn, draw)
	r.eventually("the sub-agent works, and the turn hangs", func() bool {
		all := r.model.Requests()
		own := slices.DeleteFunc(slices.Clone(all), func(req codextest.Request) bool { return req.Parent != "" })
		return len(own) >= 3 && len(all) > len(own) // the third follows the drawing
	})
	r.eventually("both threads and the picture are stored, and in use", func() bool {
		found, err := r.host.Transcripts(t.Context(), r.agent.Dir())
		r.NoErr(err)
		return len(found) == 1 && found[0].InUse && len(found[0].Paths) == 3
	})
	stop()

	last := step{Text: "ok", Usage: hermit.Usage{Input: 5000, Output: 5}}
	id := r.play(s, last).Session
	lock := filepath.Join(r.home, ".codex", "thread-writer-locks", id+".lock")
	r.NoErr(os.WriteFile(lock, nil, 0o600)) // as a kill leaves it
	got, err := r.host.Inspect(t.Context(), "", id)
	r.NoErr(err)
	r.Equal(len(got.Paths), 3)
	r.True(strings.HasSuffix(got.Paths[0], id+".jsonl"))
	r.Equal(got.Paths[1], filepath.Join(r.home, ".codex", "generated_images", id))
	r.Equal(got.Dir, r.agent.Dir())
	r.Equal(got.Context, int64(5005))
	r.Equal(got.LastPrompt, "go "+hermittest.Script(last))
	r.True(!got.InUse)
}

func threadID(n int) string { return fmt.Sprintf("01900000-0000-7000-8000-%012d", n) }

// rollout writes the start of one as Codex does, and returns its path.
func rollout(t testing.TB, home string, day, n int, dir, parent string) string {
	path := filepath.Join(home, "sessions", "2026", "01", fmt.Sprintf("%02d", day), "rollout-2026-01-01T00-00-00-"+threadID(n)+".jsonl")
	head := fmt.Sprintf(`{"type":"session_meta","payload":{"id":%q,"parent_thread_id":%q,"cwd":%q,"base_instructions":{"text":%q}}}`,
		threadID(n), parent, dir, strings.Repeat("x", 19000))
	is.New(t).NoErr(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(head+"\n"), 0o600)))
	return path
}

func TestListingFollowsTheStoreAndNoLink(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	home, outside, dir := t.TempDir(), t.TempDir(), t.TempDir()
	host := &codex.Host{Home: home}
	sizes := func() (sizes []int) {
		found, err := host.Transcripts(t.Context(), dir)
		is.NoErr(err)
		for _, transcript := range found {
			sizes = append(sizes, len(transcript.Paths))
		}
		return sizes
	}
	is.Equal(sizes(), nil)

	first := rollout(t, home, 1, 1, dir, "")
	rollout(t, home, 1, 2, dir+"-other", "")
	linked := rollout(t, outside, 2, 3, dir, "")
	is.NoErr(os.Symlink(linked, filepath.Join(filepath.Dir(first), filepath.Base(linked))))
	is.NoErr(os.Symlink(filepath.Dir(linked), filepath.Join(home, "sessions", "2026", "01", "02")))
	is.NoErr(os.Mkdir(filepath.Join(home, "generated_images"), 0o700))
	is.NoErr(os.Symlink(outside, filepath.Join(home, "generated_images", threadID(1))))
	old := time.Now().Add(-time.Hour)
	is.NoErr(os.Chtimes(filepath.Dir(first), old, old))
	is.Equal(sizes(), []int{1})

	rollout(t, home, 1, 4, outside, threadID(1))
	rollout(t, home, 3, 5, dir, threadID(4))
	late := rollout(t, home, 3, 6, dir, "")
	is.NoErr(os.Truncate(late, 40)) // still being written
	is.Equal(sizes(), []int{3})
	rollout(t, home, 3, 6, dir, "")
	is.Equal(sizes(), []int{3, 1})

	is.NoErr(os.Remove(first))
	for _, id := range []string{threadID(1), threadID(3), "../*"} {
		_, err := host.Inspect(t.Context(), dir, id)
		is.True(errors.Is(err, hermit.ErrSessionLost))
	}
}

// BenchmarkTranscripts lists 4000 rollouts for 40 agents from cold. The baseline
// reads each rollout once.
func BenchmarkTranscripts(b *testing.B) {
	const agents, each = 40, 100
	home, is := b.TempDir(), is.New(b)
	dir := func(n int) string { return filepath.Join(home, fmt.Sprint("agent", n%agents)) }
	var paths []string
	for n := range agents * each {
		paths = append(paths, rollout(b, home, 1+n%28, n, dir(n), ""))
	}
	folders, _ := filepath.Glob(filepath.Join(home, "sessions", "*", "*", "*"))
	for _, folder := range folders {
		is.NoErr(os.Chtimes(folder, time.Time{}, time.Now().Add(-time.Hour)))
	}
	began := time.Now()
	for _, path := range paths {
		_, err := os.ReadFile(path)
		is.NoErr(err)
	}
	baseline := time.Since(began)
	for b.Loop() {
		host := &codex.Host{Home: home}
		for n := range agents {
			found, err := host.Transcripts(b.Context(), dir(n))
			is.NoErr(err)
			is.Equal(len(found), each)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(baseline), "x-baseline")
}
