package claude

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// capturedID is the prompt's id in stream-background-tasks.jsonl.
const capturedID = "b2e8b218-802e-4b11-9e38-25fec2988861"

var errExited = errors.New("exited")

// A recording is a driver whose CLI prints these lines for its one prompt, and exits.
type recording struct {
	output []byte
	out    *session.Output
}

func (r *recording) Dial(_ context.Context, _ *session.Plan, out *session.Output) (session.Conn, error) {
	r.out = out
	return r, nil
}

func (r *recording) Close(error) error { return nil }

func (r *recording) Start(_ context.Context, p hermit.Prompt) error {
	s := newStream(r.out, func([]byte) {}, func(error) {})
	s.start(&call{id: capturedID, await: p.Await}, nil)
	for line := range bytes.Lines(r.output) {
		switch e, ok := parseEvent(line); {
		case ok:
			s.handle(e)
		case string(line) == "HUGE\n":
			s.skip(hermit.ErrTooLarge)
		case string(line) == "INTERRUPT\n":
			s.interrupt()
		case string(line) == "STEER\n":
			s.steer(&steer{id: "steer", outcome: make(chan error, 1)})
		}
	}
	s.close(errExited, false)
	return nil
}

type outcome struct {
	result hermit.Result
	err    error
}

func replay(output []byte) (o outcome, events []hermit.Event) {
	host := session.Host{Driver: &recording{output: output}}
	s, err := host.Open(context.Background(), hermit.Spec{Dir: ".", Stream: true, OnEvent: func(e hermit.Event) { events = append(events, e) }})
	if err != nil {
		return outcome{err: err}, nil
	}
	o.result, o.err = s.Turn(context.Background(), hermit.Prompt{Await: true})
	_ = s.Close()
	return o, events
}

func TestCapturedFailures(t *testing.T) {
	is := is.New(t)
	read := func(name string) (outcome, []hermit.Event) {
		data, err := os.ReadFile("testdata/streams/" + name + ".jsonl")
		is.NoErr(err)
		return replay(data)
	}
	c, _ := read("resume-unknown")
	is.True(errors.Is(c.err, hermit.ErrSessionLost))
	c, _ = read("error-cut-noretry")
	is.True(strings.Contains(c.err.Error(), "ECONNRESET"))
	_, events := read("error-429-default")
	notices := slices.DeleteFunc(events, func(e hermit.Event) bool { return e.Kind != hermit.EventMessage })
	is.Equal(len(notices), 1)
	is.True(strings.Contains(notices[0].Text, "429"))
}

const (
	initLine    = `{"type":"system","subtype":"init","session_id":"s"}` + "\n"
	queuedLine  = `{"type":"command_lifecycle","state":"queued","command_uuid":"` + capturedID + `"}` + "\n"
	startedLine = `{"type":"command_lifecycle","state":"started","command_uuid":"` + capturedID + `"}` + "\n"
	steerLine   = `{"type":"command_lifecycle","state":"started","command_uuid":"steer"}` + "\n"
	otherResult = `{"type":"result","result":"unprompted","origin":{"kind":"task-notification"}}` + "\n"
	ownResult   = `{"type":"result","result":"answer","user_message_uuids":["` + capturedID + `"]}` + "\n"
)

func TestPromptRacesAnUnpromptedTurn(t *testing.T) {
	for name, output := range map[string]string{
		"read after it":     initLine + otherResult + queuedLine + startedLine + initLine + ownResult,
		"queued during":     initLine + queuedLine + otherResult + startedLine + initLine + ownResult,
		"queued before":     queuedLine + initLine + otherResult + startedLine + initLine + ownResult,
		"folded into it":    initLine + queuedLine + startedLine + ownResult,
		"not kept track of": initLine + otherResult + initLine + `{"type":"result","result":"answer"}`,
	} {
		if c, _ := replay([]byte(output)); c.err != nil || c.result.Text != "answer" {
			t.Errorf("%s: got %q, %v", name, c.result.Text, c.err)
		}
	}
}

func TestSupersededTextIsWithdrawn(t *testing.T) {
	is := is.New(t)
	o, events := replay([]byte(startedLine + initLine +
		`{"type":"assistant","uuid":"a","message":{"id":"1","content":[{"type":"text","text":"first try"}]}}
{"type":"assistant","uuid":"b","supersedes":["a"],"message":{"id":"2","content":[{"type":"text","text":"second try"}]}}
` + ownResult))
	is.Equal(o.result.Text, "second try")
	is.True(slices.ContainsFunc(events, func(e hermit.Event) bool { return e.Kind == hermit.EventRetract }))
}

func TestAmbientTasksAreNotWork(t *testing.T) {
	_, events := replay([]byte(`{"type":"system","subtype":"background_tasks_changed","tasks":[{"ambient":true},{}]}`))
	is.New(t).Equal(events[0].Tasks, 1)
}

func TestAnswerOutlivesAProcessThatDiesBeforeASteer(t *testing.T) {
	is := is.New(t)
	o, _ := replay([]byte(startedLine + initLine + "STEER\n" + ownResult))
	is.NoErr(o.err)
	is.Equal(o.result.Text, "answer")
}

// Whatever the CLI prints, each turn that starts ends, and the prompt is answered once.
func FuzzStream(f *testing.F) {
	files, _ := filepath.Glob("testdata/streams/*.jsonl")
	for _, file := range files {
		data, err := os.ReadFile(file)
		is.New(f).NoErr(err)
		f.Add(data)
	}
	lines := []string{initLine, queuedLine, startedLine, otherResult, ownResult, "HUGE\n", "null\n",
		strings.Replace(queuedLine, "queued", "completed", 1), strings.Replace(queuedLine, "queued", "cancelled", 1),
		`{"type":"system","subtype":"background_tasks_changed","tasks":[{}]}` + "\n",
		`{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"local_agent"}]}` + "\n",
		`{"type":"system","subtype":"session_state_changed","state":"idle"}` + "\n",
		"INTERRUPT\n", "STEER\n", steerLine, strings.Replace(steerLine, "started", "cancelled", 1)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var output []byte
		for range 10 {
			output = append(output, lines[random.IntN(len(lines))]...)
		}
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		is := is.New(t)
		_, events := replay(output)
		var open *hermit.Event
		answers, tasks := 0, 0
		for _, e := range events {
			switch e.Kind {
			case hermit.EventTurnStart:
				is.True(open == nil)
				open = &e
			case hermit.EventTurnEnd:
				is.True(open != nil && open.Unprompted == e.Unprompted)
				is.True(e.Err == nil || e.Result.Text == "")
				if open = nil; !e.Unprompted {
					answers++
				}
			case hermit.EventTasks:
				tasks = e.Tasks
			}
		}
		is.True(open == nil && answers == 1 && tasks == 0)
	})
}

// No command line makes a relaunch choose another session, or carry a prompt.
func FuzzRecordedFlags(f *testing.F) {
	f.Add("claude --resume a --model=b c -- d")
	f.Add(`claude --mcp-config {"a": " --b"} --allowedTools Bash(x -y) - -`)
	f.Fuzz(func(t *testing.T, command string) {
		for _, flag := range recordedFlags(command) {
			is.New(t).True(strings.HasPrefix(flag[0], "-") && flag[0] != "--" && flag[0] != "--resume")
		}
	})
}

func TestLinesBackward(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		want := make([]string, 1+random.IntN(6))
		for i := range want {
			want[i] = strings.Repeat(string(rune('a'+i)), max(0, 1<<random.IntN(19)-random.IntN(3)))
		}
		text := strings.Join(want, "\n")
		var got []string
		for line, err := range linesBackward(strings.NewReader(text), int64(len(text))) {
			is.NoErr(err)
			got = append(got, string(line))
		}
		slices.Reverse(got)
		is.True(slices.Equal(got, want))
	}
}
