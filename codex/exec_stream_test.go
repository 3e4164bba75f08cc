package codex

import (
	"bytes"
	"context"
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
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A recording is a driver that plays what exec once printed.
type recording struct {
	io.Reader
	stream *execStream
}

func (r *recording) Dial(_ context.Context, p *session.Plan, out *session.Output) (session.Conn, error) {
	r.stream = newExecStream(link{out: out, thread: &thread{out: out, current: p.Resume, warned: map[string]bool{}}})
	return r, nil
}

func (r *recording) Start(context.Context, hermit.Prompt) error {
	for line, err := range hermit.Lines(r) {
		r.stream.handle(parseExecEvent(line, err))
	}
	r.stream.fail(io.ErrUnexpectedEOF)
	r.stream.thread.endTurn(hermit.Event{Err: r.stream.failure})
	return nil
}

func (r *recording) Close(error) error { return nil }

type replayed struct {
	hermit.Result
	failure error
	// events are those that carry words.
	events []string
}

func replay(t *testing.T, stream io.Reader, resume string) (got replayed) {
	host := session.Host{Driver: &recording{Reader: stream}}
	s, err := host.Open(t.Context(), hermit.Spec{Dir: ".", Resume: resume, OnEvent: func(e hermit.Event) {
		if line := strings.TrimSpace(e.Tool + " " + e.Text); line != "" {
			got.events = append(got.events, string(e.Kind)+" "+line)
		}
	}})
	is.New(t).NoErr(err)
	defer s.Close()
	got.Result, got.failure = s.Turn(t.Context(), hermit.Prompt{})
	return got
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
		"async-messages":       {"Done.", "message Heads up.|message Which?\n- A\n- B", 0},
		"two-messages":         {"Answer.", "text Looking.", 0},
		"error-cut-then-ok":    {"second try", "text first try", 0},
		"file-change":          {"Done.", "tool apply_patch /work-dir/n.txt|tool-result apply_patch", 0},
		"mcp-tool-call":        {"d", "tool stub.ping|tool-result stub.ping pong", 0},
		"reasoning-web-search": {"Hello", "tool web_search q|tool-result web_search", 0},
		"resume-model-changed": {"ok", "", 1},
		"no-message":           {},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			got := replay(t, capture(t, name), "")
			is.NoErr(got.failure)
			is.Equal(got.Text, want.answer)
			is.Equal(strings.Join(got.events, "|"), want.events)
			is.Equal(len(got.Warnings), want.warnings)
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
		"429-plain":       {cause: "too busy: 429", is: hermit.ErrOverloaded},
		"429-retry-after": {cause: "Too Many Requests", is: hermit.ErrOverloaded},
		"500":             {cause: "high demand"},
		"cut":             {cause: "Transport error"},
		"eof":             {cause: "stream closed"},
		"stall":           {cause: "idle timeout"},
		"context-window":  {cause: "ran out of room", is: hermit.ErrContextFull},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			got := replay(t, capture(t, "error-"+name), "")
			is.True(got.failure != nil)
			is.True(strings.Contains(got.failure.Error(), want.cause))
			for _, typed := range []error{hermit.ErrSignedOut, hermit.ErrContextFull, hermit.ErrSessionLost, hermit.ErrOverloaded} {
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
	got := replay(t, stream, "")
	is.Equal(got.Text, "Answer.")
	is.Equal(len(got.Warnings), 1)
	is.True(strings.Contains(got.Warnings[0], "70 MB"))
	is.True(stream.most < 40e6)
}

func TestAnotherThreadIsNotTakenForTheOneResumed(t *testing.T) {
	got := replay(t, capture(t, "two-messages"), "01900000-0000-7000-8000-000000000000")
	is.New(t).True(errors.Is(got.failure, hermit.ErrSessionLost) && got.Text == "")
}

func TestTheServersCodeComesBeforeItsWording(t *testing.T) {
	is := is.New(t)
	now := time.Unix(1e9, 0)
	failure := func(info, message string) error {
		return turnError{Message: message, CodexErrorInfo: []byte(info)}.failure(now, []hermit.Limit{
			{Used: 1, Reset: now.Add(time.Hour)}, {Used: 0.5, Reset: now.Add(99 * time.Hour)},
		})
	}
	is.True(errors.Is(failure(`"unauthorized"`, "new words"), hermit.ErrSignedOut))
	is.True(errors.Is(failure(`{"httpConnectionFailed":{"httpStatusCode":401}}`, "new words"), hermit.ErrSignedOut))
	is.True(errors.Is(failure(`"contextWindowExceeded"`, "new words"), hermit.ErrContextFull))
	is.True(errors.Is(failure(`"other"`, "Missing environment variable: KEY"), hermit.ErrSignedOut))
	var limit *hermit.LimitError
	is.True(!errors.As(failure(`{"responseTooManyFailedAttempts":{"httpStatusCode":429}}`, "new words"), &limit))
	is.True(errors.As(failure(`"projectSpendLimitExceeded"`, "new words"), &limit))
	is.Equal(limit.Reset, now.Add(time.Hour))
}

func TestAScriptSurvivesItsQuoting(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
	rapid.Check(t, func(t *rapid.T) {
		var script, quoted string
		for _, part := range rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a é\n'\"\\$`"))), 1, 4).Draw(t, "parts") {
			script += part
			if strings.Contains(part, "'") || rapid.Bool().Draw(t, "double") {
				quoted += `"` + escape.Replace(part) + `"`
			} else {
				quoted += "'" + part + "'"
			}
		}
		if got := unwrap("/bin/bash -c " + quoted); got != script {
			t.Fatalf("got %q, want %q", got, script)
		}
		if other := "/tmp/bash -c " + quoted; unwrap(other) != other {
			t.Fatalf("%s was taken for the system's shell", other)
		}
	})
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
		got := replay(t, bytes.NewReader(stream), "")
		is := is.New(t)
		is.True(got.Session == "" || isUUID(got.Session)) // it becomes part of paths and of argv
		is.True(got.failure == nil || got.failure.Error() != "")
	})
}
