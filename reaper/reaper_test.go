package reaper_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/reaper"
)

const day = 24 * time.Hour

// put writes a file that was last changed age ago.
func put(t testing.TB, path, content string, age time.Duration) string {
	is, then := is.New(t), time.Now().Add(-age)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
	is.NoErr(os.WriteFile(path, []byte(content), 0o600))
	is.NoErr(os.Chtimes(path, then, then))
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// stored makes a session of 15 bytes: a transcript and a sidecar folder.
func stored(t testing.TB, dir, id string, age time.Duration) reaper.Session {
	put(t, filepath.Join(dir, id, "results", "out.txt"), "12345", age)
	paths := []string{put(t, filepath.Join(dir, id+".jsonl"), "0123456789", age), filepath.Join(dir, id)}
	return reaper.Session{Agent: "a", Transcript: hermit.Transcript{ID: id, Paths: paths, Modified: time.Now().Add(-age)}}
}

func scratchBin(t testing.TB) reaper.Bin { return reaper.Bin{Dir: filepath.Join(t.TempDir(), "Trash")} }

func reasons(verdicts []reaper.Verdict) map[string]string {
	byID := map[string]string{}
	for _, v := range verdicts {
		byID[v.ID] = v.Reason
	}
	return byID
}

func TestASessionGoesOnlyIfAllHolds(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	random := rand.New(rand.NewPCG(3, 4))
	var sessions []reaper.Session
	protected, want := map[string]bool{}, map[string]string{}
	for i := range 100 {
		age := 3*day + []time.Duration{-4 * day, -day, -time.Hour, time.Minute, 30 * day}[random.IntN(5)]
		s := stored(t, dir, fmt.Sprint(i), age)
		s.InUse, protected[s.ID] = random.IntN(4) == 0, random.IntN(4) == 0
		switch sessions = append(sessions, s); {
		case s.InUse:
			want[s.ID] = "in use"
		case protected[s.ID]:
			want[s.ID] = "mine" // whatever its age
		case age < 3*day:
			want[s.ID] = "recent"
		}
	}
	var log bytes.Buffer
	r := reaper.Reaper{Bin: scratchBin(t), Log: slog.New(slog.NewTextHandler(&log, nil))}
	r.Protected = func(_ context.Context, s reaper.Session) (string, error) {
		return map[bool]string{true: "mine"}[protected[s.ID]], nil
	}
	plan, err := r.Plan(t.Context(), sessions)
	is.NoErr(err)
	is.Equal(reasons(plan.Keep), want)
	is.True(len(plan.Reap) > 10 && exists(plan.Reap[0].Paths[0]) && !exists(r.Bin.Dir)) // planning changes nothing

	done, err := r.Apply(t.Context(), plan)
	is.NoErr(err)
	is.Equal(reasons(done.Keep), want)
	for _, v := range done.Reap {
		is.Equal(v.Bytes, int64(15))
	}
	for _, s := range sessions {
		for _, path := range s.Paths {
			is.Equal(exists(path), want[s.ID] != "")
			is.Equal(strings.Contains(log.String(), "path="+path+"\n"), want[s.ID] == "")
		}
	}
}

func TestWhatChangesAfterThePlanStays(t *testing.T) {
	is, dir, outside := is.New(t), t.TempDir(), t.TempDir()
	var sessions []reaper.Session
	for _, id := range []string{"woken", "written", "unknown", "relinked", "dead"} {
		sessions = append(sessions, stored(t, filepath.Join(dir, id), id, 9*day))
	}
	r := reaper.Reaper{Bin: scratchBin(t)}
	plan, err := r.Plan(t.Context(), sessions)
	is.NoErr(err)
	is.Equal(len(plan.Reap), 5)

	r.Protected = func(_ context.Context, s reaper.Session) (string, error) {
		return map[string]string{"woken": "awake"}[s.ID], map[string]error{"unknown": os.ErrPermission}[s.ID]
	}
	put(t, sessions[1].Paths[0], "9876543210", 0)
	theirs := stored(t, outside, "relinked", 9*day)
	is.NoErr(os.Rename(filepath.Join(dir, "relinked"), filepath.Join(dir, "elsewhere")))
	is.NoErr(os.Symlink(outside, filepath.Join(dir, "relinked")))

	done, err := r.Apply(t.Context(), plan)
	is.True(errors.Is(err, os.ErrPermission))
	is.Equal(reasons(done.Reap), map[string]string{"dead": ""})
	is.Equal(reasons(done.Keep), map[string]string{
		"woken": "awake", "written": "changed since the plan", "relinked": "changed since the plan", "unknown": "permission denied",
	})
	for _, s := range append(sessions[:3], theirs) {
		is.True(exists(s.Paths[0]) && exists(s.Paths[1]))
	}
}

func TestLinksAreNotFollowed(t *testing.T) {
	is, dir, outside := is.New(t), t.TempDir(), t.TempDir()
	precious := put(t, filepath.Join(outside, "precious"), "not to be counted", 9*day)
	s := stored(t, dir, "s", 9*day)
	is.NoErr(os.Symlink(outside, filepath.Join(dir, "s", "inner")))
	is.NoErr(os.Symlink(outside, filepath.Join(dir, "outer")))
	s.Paths = append(s.Paths, filepath.Join(dir, "outer"), filepath.Join(dir, "never made"))
	r := reaper.Reaper{Bin: scratchBin(t)}
	plan, err := r.Plan(t.Context(), []reaper.Session{s})
	is.NoErr(err)
	done, err := r.Apply(t.Context(), plan)
	is.NoErr(err)
	is.Equal(done.Reap[0].Bytes, int64(15))
	is.True(exists(precious) && !exists(filepath.Join(dir, "outer")))
}

func TestOneFailureDoesNotStopTheSweep(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("no permission stops root")
	}
	is, locked := is.New(t), t.TempDir()
	sessions := []reaper.Session{stored(t, locked, "stuck", 9*day), stored(t, t.TempDir(), "next", 9*day)}
	is.NoErr(os.Chmod(locked, 0o500))
	t.Cleanup(func() { _ = os.Chmod(locked, 0o700) })
	r := reaper.Reaper{Bin: scratchBin(t)}
	plan, err := r.Plan(t.Context(), sessions)
	is.NoErr(err)
	done, err := r.Apply(t.Context(), plan)
	is.True(errors.Is(err, os.ErrPermission))
	is.Equal(reasons(done.Reap), map[string]string{"next": ""})
	is.True(!exists(filepath.Join(r.Bin.Dir, "info", "stuck.trashinfo")))
}

func TestWithNoBinNothingGoes(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	sessions := []reaper.Session{stored(t, dir, "1", 9*day), stored(t, dir, "2", 9*day)}
	r := reaper.Reaper{Bin: reaper.Bin{Dir: put(t, filepath.Join(dir, "a file"), "", 0)}}
	plan, err := r.Plan(t.Context(), sessions)
	is.NoErr(err)
	done, err := r.Apply(t.Context(), plan)
	is.True(errors.Is(err, reaper.ErrNoBin))
	is.Equal(strings.Count(err.Error(), reaper.ErrNoBin.Error()), 1)
	is.True(len(done.Reap) == 0 && exists(sessions[0].Paths[0]) && exists(sessions[1].Paths[1]))
	is.True(errors.Is(r.Bin.Check(dir), reaper.ErrNoBin))
}

func TestNothingGoesAfterACancelOrByANegativeAge(t *testing.T) {
	is := is.New(t)
	sessions := []reaper.Session{stored(t, t.TempDir(), "s", 9*day)}
	r := reaper.Reaper{Bin: scratchBin(t)}
	ctx, cancel := context.WithCancel(t.Context())
	plan, err := r.Plan(ctx, sessions)
	is.NoErr(err)
	cancel()
	_, err = r.Apply(ctx, plan)
	is.True(errors.Is(err, context.Canceled) && exists(sessions[0].Paths[0]))

	r.Age = -day
	plan, err = r.Plan(t.Context(), sessions)
	is.True(err != nil && len(plan.Reap) == 0)
}
