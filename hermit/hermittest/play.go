package hermittest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Play answers as the prompt's script says, or with an echo if it has none, and
// fires the events that a real host would. Text comes a word at a time. A steer
// that has a script replaces the rest of this one.
func (c Call) Play(ctx context.Context) (hermit.Result, error) {
	if c.Prompt.Compact {
		return hermit.Result{}, nil
	}
	p := player{Call: c}
	err := p.play(ctx)
	if err != nil {
		p.release()
	}
	return p.result, err
}

// A player plays one script.
type player struct {
	Call
	// result's Text is what has been said since the last tool call or steer.
	result hermit.Result
}

func (p *player) play(ctx context.Context) error {
	text := withCommand(p.Prompt)
	steps, ok := ParseScript(text)
	if !ok {
		steps = []Step{{Text: "echo: " + text}}
	}
	for n := 0; ctx.Err() == nil; n++ {
		if p.turn.steered() {
			p.release()
			for _, steer := range p.TakeSteers() {
				if script, ok := ParseScript(steer.Text); ok {
					steps = script
					n = 0
				}
			}
		}
		step := StepAt(steps, n)
		if err := p.reply(ctx, step); err != nil {
			return err
		}
		switch {
		case step.Shell != "":
			if err := p.shell(ctx, step.Shell); err != nil {
				return err
			}
		case step.Tool != "":
			finish := p.callTool(step.Tool, string(step.Input), step.Input)
			finish("", false)
		case !step.Truncated:
			return nil
		}
	}
	return context.Cause(ctx)
}

// reply is one request to the model.
func (p *player) reply(ctx context.Context, step Step) error {
	if step.Hang {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if step.Status != 0 {
		return step.failure()
	}
	text := step.Text
	if step.Recall {
		text += p.s.host.heard(p.Session)
	}
	if step.Drop != "" {
		sent := []rune(text)
		if step.Drop == MidText {
			sent = sent[:(len(sent)+1)/2]
		}
		retract, err := p.write(ctx, string(sent), step.Pace)
		retract()
		if err != nil {
			return err
		}
	}
	if retract, err := p.write(ctx, text, step.Pace); err != nil {
		retract()
		return err
	}
	p.result.Text += text

	used := step.Tokens()
	if !p.s.host.Priced {
		used.Cost = 0
	}
	p.result.Model = p.Spec.Model
	p.result.Usage = p.result.Usage.Add(used)
	p.result.Context = used.Input + used.Output
	p.report(hermit.Event{Kind: hermit.EventUsage, Usage: p.result.Usage, Model: p.result.Model})
	return nil
}

// write sends one message in pieces, and returns a way to withdraw them.
func (p *player) write(ctx context.Context, text string, pace time.Duration) (retract func(), err error) {
	id := rand.Text()
	retract = func() {}
	for i, piece := range pieces(text) {
		if i > 0 && pace > 0 && !internal.Sleep(ctx, pace, nil) {
			return retract, context.Cause(ctx)
		}
		if p.turn.deltas {
			p.report(hermit.Event{Kind: hermit.EventDelta, ID: id, Text: piece})
			retract = func() { p.report(hermit.Event{Kind: hermit.EventRetract, ID: id}) }
		}
	}
	return retract, nil
}

// pieces cuts text after each space, or a single word in the middle.
func pieces(text string) []string {
	words := strings.SplitAfter(text, " ")
	if runes := []rune(text); len(words) == 1 {
		words = []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
	}
	return slices.DeleteFunc(words, func(w string) bool { return w == "" })
}

// release reports what has been said as text that is not the answer.
func (p *player) release() {
	if strings.TrimSpace(p.result.Text) != "" {
		p.report(hermit.Event{Kind: hermit.EventText, Text: p.result.Text})
	}
	p.result.Text = ""
}

// callTool reports a call, and returns a way to report its end.
func (p *player) callTool(tool, line string, input json.RawMessage) (finish func(output string, failed bool)) {
	p.release()
	if input == nil {
		input = json.RawMessage("{}")
	}
	id := rand.Text()
	p.report(hermit.Event{Kind: hermit.EventTool, ID: id, Tool: tool, Text: line, Input: input})
	return func(output string, failed bool) {
		p.report(hermit.Event{Kind: hermit.EventToolResult, ID: id, Tool: tool, Text: output, Failed: failed})
	}
}

// shell runs a command. It fails only if that could not be started.
func (p *player) shell(ctx context.Context, command string) error {
	input, err := json.Marshal(struct {
		Command string `json:"command"`
	}{command})
	if err != nil {
		return err
	}
	finish := p.callTool("shell", command, input)

	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = p.Spec.Dir
	cmd.Env = p.Spec.Environ(nil)
	// A file, since a job that the command leaves behind would hold a pipe open.
	file, err := os.CreateTemp("", "hermittest")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	cmd.Stdout = file
	cmd.Stderr = file

	exit := p.s.newGroup().Run(ctx, cmd)
	if exit != nil && cmd.Process == nil {
		return exit
	}
	output, err := os.ReadFile(file.Name())
	finish(string(output), exit != nil)
	return err
}

func (s Step) failure() error {
	cause := cmp.Or(s.Text, http.StatusText(s.Status))
	switch s.Status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: %s", hermit.ErrSignedOut, cause)
	case http.StatusTooManyRequests:
		return &hermit.LimitError{Cause: cause, Reset: time.Now().Add(time.Hour)}
	case http.StatusForbidden:
		return fmt.Errorf("%w: %s", hermit.ErrAccountRefused, cause)
	case http.StatusServiceUnavailable:
		return fmt.Errorf("%w: %s", hermit.ErrOverloaded, cause)
	case http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %s", hermit.ErrContextFull, cause)
	}
	return fmt.Errorf("the model answered %d: %s", s.Status, cause)
}
