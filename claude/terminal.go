package claude

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
)

// Launch returns the command for the CLI's own interface, having answered the
// start-up dialogs by their settings. Launch.Session is always set.
//
// The prompt reaches the model unchanged, and the command can then be run only
// once. The exceptions are errors: a prompt over 10 MB, a bare word on which the
// CLI quits, such as "exit", and on Windows one that cannot safely be an
// argument. Images are named after the text, for the agent to read. So is
// an exact copy of a text with control or invisible characters, which the CLI drops.
//
// It honours the features that Open does. With Spec.Instructions or Spec.Folders
// the command can also be run only once.
func (h *Host) Launch(ctx context.Context, spec hermit.Spec, prompt hermit.Prompt) (hermit.Launch, error) {
	return h.launch(ctx, spec, prompt, true)
}

// Relaunch is Launch with the flags of an earlier launch, given as ps shows its
// command line: the launch_cmd of [hermit.Paused]. The program, session and
// prompt in it are not used. Under [hermit.FullAccess] its permission mode
// stands, even if that is none; any other role sets its own. If command is
// empty, Relaunch is Launch with no prompt.
func (h *Host) Relaunch(ctx context.Context, spec hermit.Spec, command string) (hermit.Launch, error) {
	if strings.TrimSpace(command) == "" {
		return h.Launch(ctx, spec, hermit.Prompt{})
	}
	again, full := *h, spec.Role == hermit.FullAccess
	again.Args = nil
	recorded := recordedFlags(command)
	for _, flag := range recorded {
		if full || !isModeFlag(flag[0]) {
			again.Args = append(again.Args, flag...)
		}
	}
	// Host.Args were on that command line too, unless they are new since.
	keep := true
	for _, arg := range h.Args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") {
			keep = !slices.ContainsFunc(recorded, func(flag []string) bool { return flag[0] == name })
		}
		if keep {
			again.Args = append(again.Args, arg)
		}
	}
	return again.launch(ctx, spec, hermit.Prompt{}, !full)
}

func (h *Host) launch(ctx context.Context, spec hermit.Spec, prompt hermit.Prompt, setMode bool) (hermit.Launch, error) {
	if prompt.Command != "" {
		return hermit.Launch{}, fmt.Errorf("run a command at launch: %w", errors.ErrUnsupported)
	}
	p, err := h.plan(spec)
	if err != nil {
		return hermit.Launch{}, err
	}
	p.removeOldTemps()
	l, err := p.launch(ctx, prompt, setMode)
	if err != nil {
		p.removeTemps()
	}
	return l, err
}

func (p *plan) launch(ctx context.Context, prompt hermit.Prompt, setMode bool) (hermit.Launch, error) {
	spec := p.spec
	settings := p.dialogSettings()
	p.addCostLine(&settings)
	flags, err := p.flags(settings, p.host.terminalHooks(), setMode)
	if err != nil {
		return hermit.Launch{}, err
	}
	servers, err := p.serverFlags()
	if err != nil {
		return hermit.Launch{}, err
	}
	l := hermit.Launch{Argv: slices.Concat([]string{p.bin}, flags, servers), Env: p.env, Dir: p.dir, Session: spec.Resume}
	if spec.Resume == "" || spec.Fork {
		l.Session = newID()
		begin, err := p.beginFlags(l.Session)
		if err != nil {
			return hermit.Launch{}, err
		}
		l.Argv = append(l.Argv, begin...)
	} else {
		if err := p.resume(spec.Resume); err != nil {
			return hermit.Launch{}, err
		}
		p.keep(spec.Resume)
		l.Argv = append(l.Argv, "--resume", spec.Resume)
	}
	if err := errors.Join(p.cli().Brief(p.spec), p.answerDialogs(ctx), p.cli().Record(p.spec, l.Session)); err != nil {
		return hermit.Launch{}, err
	}
	p.handOverWording(&l)
	if err := p.addPrompt(&l, prompt); err != nil {
		return hermit.Launch{}, err
	}
	return l, nil
}

// wordingDescriptor is where a terminal's CLI reads the session's own wording.
const wordingDescriptor = "/dev/fd/9"

// handOverWording has the command open the file of that wording and remove it,
// since no code of ours runs when a terminal ends.
func (p *plan) handOverWording(l *hermit.Launch) {
	if !p.hasOwnWording() || runtime.GOOS == "windows" {
		return
	}
	at := slices.Index(l.Argv, "--append-system-prompt-file") + 1
	path := l.Argv[at]
	l.Argv[at] = wordingDescriptor
	l.Argv = append([]string{"/bin/sh", "-c", `exec 9<"$0" && rm -f -- "$0" && exec "$@"`, path}, l.Argv...)
}

func (h *Host) terminalHooks() []string {
	hooks := []string{"state", "path-guard"}
	if !h.Attended {
		hooks = append(hooks, "block-ask")
	}
	if slices.ContainsFunc(h.Args, func(arg string) bool { return strings.Contains(arg, "plugin:telegram@") }) {
		hooks = append(hooks, "reply-check", "strip-markdown", "image-guard")
	}
	return hooks
}

// invisible reports whether the CLI's interface drops r from a prompt. Joiners,
// which ordinary emoji and scripts are full of, are not worth a note.
func invisible(r rune) bool {
	return !strings.ContainsRune("\t\n\u200c\u200d", r) && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// addPrompt gives the prompt on standard input. As an argument it could be
// taken for a subcommand or a slash command, or be too long; piped text is
// always a message, and the CLI then turns to the terminal for its keys.
func (p *plan) addPrompt(l *hermit.Launch, prompt hermit.Prompt) error {
	if prompt.Compact {
		l.Argv = append(l.Argv, "--", compactCommand(prompt))
		return nil
	}
	text := prompt.Text
	for _, image := range prompt.Images {
		text += "\n\nRead this picture: " + image
	}
	word := strings.TrimSpace(text)
	switch word {
	case "":
		return nil
	case "exit", "quit", ":q", ":q!", ":wq", ":wq!":
		return fmt.Errorf("the prompt %q would quit Claude Code: say it in more words", word)
	}
	if len(text) <= 10e6 && strings.ContainsFunc(strings.ReplaceAll(text, "\r\n", "\n"), invisible) {
		exact := p.private("exact-" + newID())
		if err := hermit.WriteFile(exact, []byte(prompt.Text)); err != nil {
			return err
		}
		text += "\n\nThe terminal drops this message's control and invisible characters. The exact text is in the file " + exact
	}
	if len(text) > 10e6 {
		return fmt.Errorf("the prompt is over the 10 MB that Claude Code reads, so name a file in it instead: %w", hermit.ErrTooLarge)
	}
	if strings.Contains(text, "@") {
		l.Env = setenv(l.Env, "CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1")
	}
	if runtime.GOOS == "windows" {
		if len(text) > 8000 || word[0] == '/' || !strings.ContainsAny(word, " \n") {
			return errors.New("on Windows a terminal's first prompt must be several words, under 8000 bytes, and not start with /")
		}
		l.Argv = append(l.Argv, "--", text)
		return nil
	}
	path := p.private("prompt-" + newID())
	l.Argv = append([]string{"/bin/sh", "-c", `exec <"$0" && rm -f -- "$0" && exec "$@"`, path}, l.Argv...)
	return hermit.WriteFile(path, []byte(text))
}
