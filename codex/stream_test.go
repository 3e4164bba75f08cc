package codex

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/matryer/is"
	"pgregory.net/rapid"

	"github.com/hermitkit/hermitkit/hermit"
)

// replay feeds a stream to a turn, and returns it with its tool and message events.
func replay(stream io.Reader) (*turn, []string) {
	var seen []string
	s := &session{host: &Host{}, warned: map[string]bool{}}
	s.OnEvent = func(e hermit.Event) {
		if e.Kind != hermit.EventSession {
			seen = append(seen, strings.TrimSpace(e.Tool+" "+e.Text))
		}
	}
	t := &turn{session: s}
	t.follow(readEvents(stream), func() {})
	return t, seen
}

// capture is what the real CLI printed.
func capture(t *testing.T, name string) io.Reader {
	data, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	is.New(t).NoErr(err)
	return bytes.NewReader(data)
}

func TestCapturedTurns(t *testing.T) {
	for name, want := range map[string]struct {
		answer, events string
		warnings       int
	}{
		"async-messages":       {"Done.", "Heads up.|Which?\n- A\n- B", 0},
		"two-messages":         {"Answer.", "", 0},
		"error-cut-then-ok":    {"second try", "", 0},
		"file-change":          {"Done.", "apply_patch /work-dir/n.txt", 0},
		"mcp-tool-call":        {"d", "stub.ping", 0},
		"reasoning-web-search": {"Hello", "web_search q", 0},
		"resume-model-changed": {"ok", "", 1},
		"no-message":           {},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			got, events := replay(capture(t, name))
			is.NoErr(got.failure)
			is.True(got.completed)
			is.Equal(got.held.Text, want.answer)
			is.Equal(strings.Join(events, "|"), want.events)
			is.Equal(len(got.result.Warnings), want.warnings)
		})
	}
}

func TestCapturedFailures(t *testing.T) {
	for name, want := range map[string]struct {
		cause string
		is    error
		limit bool
	}{
		"400":             {cause: "refused the request: bad model"},
		"401":             {cause: "Incorrect API key", is: hermit.ErrSignedOut},
		"missing-key":     {cause: "MOCK_API_KEY", is: hermit.ErrSignedOut},
		"429-usage-limit": {cause: "6:03 PM", limit: true},
		"429-quota":       {cause: "billing", limit: true},
		"429-plain":       {cause: "limiting the rate"},
		"429-retry-after": {cause: "Too Many Requests"},
		"500":             {cause: "high demand"},
		"cut":             {cause: "Transport error"},
		"eof":             {cause: "stream closed"},
		"stall":           {cause: "idle timeout"},
		"context-window":  {cause: "ran out of room", is: hermit.ErrContextFull},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			got, _ := replay(capture(t, "error-"+name))
			is.True(got.failure != nil)
			is.True(strings.Contains(got.failure.Error(), want.cause))
			for _, typed := range []error{hermit.ErrSignedOut, hermit.ErrContextFull, hermit.ErrSessionLost} {
				is.Equal(errors.Is(got.failure, typed), errors.Is(want.is, typed))
			}
			var limit *hermit.LimitError
			is.Equal(errors.As(got.failure, &limit), want.limit)
		})
	}
}

type filler struct{}

func (filler) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte("x"), min(len(p), 4096))), nil
}

// peak notes the most memory that is live while a stream is read.
type peak struct {
	io.Reader
	read, most uint64
}

func (p *peak) Read(b []byte) (int, error) {
	n, err := p.Reader.Read(b)
	if p.read += uint64(n); p.read > 8<<20 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		p.read, p.most = 0, max(p.most, stats.HeapAlloc)
	}
	return n, err
}

func TestAHugeLineIsSkippedAndReported(t *testing.T) {
	is := is.New(t)
	stream := &peak{Reader: io.MultiReader(io.LimitReader(filler{}, 70e6), strings.NewReader("\n"), capture(t, "two-messages"))}
	got, _ := replay(stream)
	is.Equal(got.held.Text, "Answer.")
	is.Equal(len(got.result.Warnings), 1)
	is.True(strings.Contains(got.result.Warnings[0], "70 MB"))
	is.True(stream.most < 40e6)
}

func TestAnotherThreadIsNotTakenForTheOneResumed(t *testing.T) {
	s := &session{host: &Host{}, id: "01900000-0000-7000-8000-000000000000"}
	got, killed := &turn{session: s}, false
	got.follow(readEvents(capture(t, "two-messages")), func() { killed = true })
	is.New(t).True(killed && errors.Is(got.failure, hermit.ErrSessionLost))
}

func TestResetTime(t *testing.T) {
	zone := time.FixedZone("", 9*3600)
	now := time.Date(2026, 12, 25, 17, 0, 0, 0, zone)
	for message, want := range map[string]time.Time{
		"or try again at 6:03 PM.":              time.Date(2026, 12, 25, 18, 4, 0, 0, zone),
		"Try again at Jan 3rd, 2027 6:13 AM.":   time.Date(2027, 1, 3, 6, 14, 0, 0, zone),
		"Try again at Aug 21st, 2027 12:00 AM.": time.Date(2027, 8, 21, 0, 1, 0, 0, zone),
		"try again at 4:59 PM.":                 now.Add(time.Minute),
		"try again later.":                      {},
	} {
		if got := resetTime(message, now); !got.Equal(want) {
			t.Errorf("%q: got %v, want %v", message, got, want)
		}
	}
}

func TestAnyPathSurvivesAsTOML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.String().Draw(t, "path")
		var got struct{ Roots []string }
		if _, err := toml.Decode("Roots="+tomlValue([]string{path}), &got); err != nil || got.Roots[0] != path {
			t.Fatalf("got %q, %v", got.Roots, err)
		}
	})
}

func FuzzStream(f *testing.F) {
	seeds, _ := filepath.Glob(filepath.Join("testdata", "*.jsonl"))
	for _, path := range seeds {
		data, err := os.ReadFile(path)
		is.New(f).NoErr(err)
		f.Add(data)
	}
	f.Add([]byte(`{"type":"thread.started","thread_id":"../x"}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, _ := replay(bytes.NewReader(stream))
		is := is.New(t)
		is.True(got.id == "" || isUUID(got.id)) // it becomes part of paths and of argv
		is.True(got.failure == nil || got.failure.Error() != "")
	})
}
