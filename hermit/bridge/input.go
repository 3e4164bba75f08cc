package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/picture"
)

const (
	inboxDir        = "inbox"
	hintedDir       = "hinted" // under Agent.Private, a file for each sender who has had the hint
	fetchTries      = 5
	fetchLimit      = 5 * time.Minute
	transcribeLimit = 5 * time.Minute
)

// An input is a record as the host gets it.
type input struct {
	text   string
	images []string
	// attached are the files as they were saved in the workspace.
	attached []string
	// context is text without the words that the sender began with.
	context string
	// gist is its first words, written or spoken.
	gist string
	// notices are for the sender, about the files.
	notices []string
}

// An assembly makes the input of one record.
type assembly struct {
	b   *Bridge
	rec *record
	input
	// files counts those taken, and readable says that the agent will get something.
	files    int
	readable bool
}

// inputOf words the prompt of rec and fetches its files, the first time only.
func inputOf(ctx context.Context, b *Bridge, rec *record) (*input, error) {
	if rec.input == nil {
		a := assembly{b: b, rec: rec}
		if err := a.assemble(ctx); err != nil {
			return nil, err
		}
		rec.input = &a.input
	}
	return rec.input, nil
}

// takeNotices returns the notices, the first time only.
func (in *input) takeNotices() []string {
	notices := in.notices
	in.notices = nil
	return notices
}

func (in *assembly) assemble(ctx context.Context) error {
	var marked []string
	var first string // marked[0] without its words
	for i, p := range passages(in.rec.messages()) {
		text := p.text()
		if i == 0 && in.rec.Deferred {
			_, text = parseCommand(text)
		}
		in.readable = in.readable || text != "" || p[0].Quote != ""
		in.gist = cmp.Or(in.gist, text)
		files, err := in.takeFiles(ctx, p.files())
		if err != nil {
			return err
		}
		quoted, err := in.takeFiles(ctx, p[0].QuotedFiles)
		if err != nil {
			return err
		}
		if i == 0 {
			first = p.mark(files, join(p[0].Quote, quoted))
		}
		marked = append(marked, p.mark(join(text, files), join(p[0].Quote, quoted)))
	}
	if !in.readable {
		return errors.New(cmp.Or(join(in.notices...), "This message has nothing that the agent can read: send text or a file."))
	}
	in.text = heading(in.rec.Message) + join(marked...)
	in.context = heading(in.rec.Message) + join(first, join(marked[1:]...))
	return nil
}

// takeFiles fetches files, and returns the lines that tell the agent of them.
func (in *assembly) takeFiles(ctx context.Context, files []hermit.Attachment) (string, error) {
	var notes []string
	for _, a := range files {
		in.files++
		note, err := in.takeFile(ctx, a, in.files)
		switch {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case errors.As(err, new(*hermit.HoldError)):
			return "", err
		case isDiskFault(err):
			return "", &hermit.HoldError{
				Reason: "There is no room on the disk for your file. It is fetched again once there is.",
				Until:  time.Now().Add(diskHold),
			}
		case isExhaustion(err):
			return "", exhaustionHold(err)
		case err != nil:
			problem := fmt.Sprintf("The %s %s could not be fetched: %v.", a.Kind, code(safeName(a)), err)
			if errors.Is(err, hermit.ErrTooLarge) {
				problem += " Put it where the agent can download it, and send the address."
			}
			note = "[" + problem + "]"
			in.notices = append(in.notices, problem)
		default:
			in.readable = true
		}
		notes = append(notes, note)
	}
	return strings.Join(notes, "\n"), nil
}

// hintAtTranscriber tells each sender, once, why a voice message has no words.
func (in *assembly) hintAtTranscriber() {
	m := in.rec.Message
	told := in.b.Agent.Private(hintedDir, keyOf(hermit.Message{Chat: hermit.Chat{Channel: m.Chat.Channel}, ID: m.From.ID}))
	if _, err := os.Lstat(told); err == nil || !byPerson(m) {
		return
	}
	in.b.warn("note a hint", internal.WriteFile(told, nil, internal.Cached))
	in.notices = append(in.notices, "The agent got your voice message as a file, without its words. To have it transcribed, set `transcriber` in `hermit.toml` to a command that prints the words of an audio file.")
}

// safeName returns a name that means nothing to a shell or a file system.
func safeName(a hermit.Attachment) string {
	name := a.Name[strings.LastIndexAny(a.Name, `/\`)+1:]
	name = strings.Trim(strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c) || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, name), ".-")
	if name == "" {
		switch exts, _ := mime.ExtensionsByType(a.MIME); {
		case a.Kind == hermit.Photo:
			return "photo.jpg"
		case a.Kind == hermit.Voice:
			return "voice.ogg"
		case a.Kind == hermit.Video:
			return "video.mp4"
		case len(exts) > 0:
			return "file" + exts[0]
		}
		return "file"
	}
	ext := prefix(filepath.Ext(name), 16)
	return prefix(strings.TrimSuffix(name, filepath.Ext(name)), 100) + ext
}

// takeFile saves the nth file of a turn in the workspace, and returns the line
// that tells the agent of it.
func (in *assembly) takeFile(ctx context.Context, a hermit.Attachment, n int) (string, error) {
	b := in.b
	fetcher, ok := routes{b}.channel(in.rec.Message.Chat).(hermit.Fetcher)
	if !ok {
		return "", errors.New("its channel cannot download files")
	}
	// The prefix makes the name unique, and never that of a CLI's instructions.
	day := time.Unix(0, in.rec.seq).Format(time.DateOnly)
	name := filepath.Join(inboxDir, day, fmt.Sprintf("%.8s-%d-%s", in.rec.key, n, safeName(a)))
	dir, err := b.agent().Workspace(name)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if err := dir.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	_ = dir.Remove(name) // from an attempt that was cut short
	f, err := dir.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if err := fetch(ctx, fetcher, a, f); err != nil {
		f.Close()
		_ = dir.Remove(name)
		return "", err
	}

	path := filepath.Join(b.agent().Dir(), name)
	in.attached = append(in.attached, path)
	note := fmt.Sprintf("[Attached %s: %s]", a.Kind, path)
	switch {
	case a.Kind == hermit.Voice && len(b.Transcriber) == 0:
		in.hintAtTranscriber()
	case a.Kind == hermit.Voice:
		said, err := b.hooks.transcribe(ctx, path)
		if err == nil {
			in.gist = cmp.Or(in.gist, said)
			return note + "\n[Transcript]\n" + said, nil
		}
		in.notices = append(in.notices, fmt.Sprintf("The transcriber failed (%v), so the agent got only the file.", err))
	case a.Kind == hermit.Photo || a.Kind == hermit.Document:
		shown, err := fit(f, b.agent().Private(filesDir, in.rec.key, fmt.Sprint("image-", n)))
		if err == nil {
			in.images = append(in.images, shown)
		} else if a.Kind == hermit.Photo || !errors.Is(err, image.ErrFormat) && strings.HasPrefix(a.MIME, "image/") {
			in.notices = append(in.notices, fmt.Sprintf("The picture %s is saved, but not shown to the model: %v.", code(safeName(a)), err))
			note += fmt.Sprintf("\n[Do not open it as an image: %v]", err)
		}
	}
	return note, nil
}

func fetch(ctx context.Context, from hermit.Fetcher, a hermit.Attachment, f *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	for try := 1; ; try++ {
		err := from.Fetch(ctx, a, f)
		hopeless := errors.Is(err, hermit.ErrTooLarge) || errors.Is(err, hermit.ErrUndeliverable) || errors.As(err, new(*os.PathError)) ||
			errors.As(err, new(*hermit.HoldError))
		if err == nil || hopeless || try == fetchTries || !internal.Sleep(ctx, time.Second<<(try-1), nil) {
			return err
		}
		if _, err := f.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err := f.Truncate(0); err != nil {
			return err
		}
	}
}

// fit writes the copy of an image that the model gets, at path plus an
// extension. It lies outside the workspace, where no agent can swap it for a
// link to something that the CLI may read and the agent may not.
func fit(f *os.File, path string) (string, error) {
	whole := func() io.Reader { return io.NewSectionReader(f, 0, 1<<62) }
	var data bytes.Buffer
	info, err := picture.Shrink(&data, whole())
	if err == nil && !info.Shrunk {
		_, err = data.ReadFrom(whole())
	}
	if err != nil {
		return "", err
	}
	path += "." + info.Format
	return path, hermit.WriteFile(path, data.Bytes())
}
