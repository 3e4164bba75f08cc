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
	"unicode/utf16"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/picture"
)

const (
	inboxDir        = "inbox"
	fetchTries      = 5
	fetchLimit      = 5 * time.Minute
	transcribeLimit = 5 * time.Minute
	// fullPart is the length of a part that a client cut wherever the limit
	// fell. A shorter one was cut at white space, which the service drops.
	fullPart = 4096
)

// An input is a record as the host gets it.
type input struct {
	text   string
	images []string
	// notices are for the sender, about the files.
	notices []string
}

// An assembly makes the input of one record.
type assembly struct {
	b   *Bridge
	rec *record
	input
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
	var files, problems []string
	for _, m := range in.rec.messages() {
		for _, a := range m.Files {
			n := len(files) + 1
			note, err := in.takeFile(ctx, a, n)
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case isDiskFault(err):
				return &hermit.HoldError{
					Reason: "There is no room on the disk for your file. It is fetched again once there is.",
					Until:  time.Now().Add(diskHold),
				}
			case err != nil:
				problem := fmt.Sprintf("The %s %s could not be fetched: %v.", a.Kind, code(safeName(a)), err)
				if errors.Is(err, hermit.ErrTooLarge) {
					problem += " Put it where the agent can download it, and send the address."
				}
				note = "[" + problem + "]"
				problems = append(problems, problem)
			}
			files = append(files, note)
		}
	}
	text := words(in.rec.messages(), in.rec.Deferred)
	if text == "" && len(files) == len(problems) {
		return errors.New(cmp.Or(join(problems...), "This message has nothing that the agent can read: send text or a file."))
	}
	in.notices = append(in.notices, problems...)
	in.text = join(text, strings.Join(files, "\n"))
	return nil
}

// words joins the texts of one turn's messages, and marks what is not the
// sender's own.
func words(parts []hermit.Message, deferred bool) string {
	var all strings.Builder
	for i, m := range parts {
		if i > 0 && m.Text != "" && all.Len() > 0 {
			if last := parts[i-1]; !last.Partial || len(utf16.Encode([]rune(last.Text))) < fullPart {
				all.WriteByte('\n')
			}
		}
		all.WriteString(m.Text)
	}
	m, text := parts[0], all.String()
	if deferred {
		_, text = parseCommand(text)
	}
	if m.ForwardedFrom != "" {
		text = "[Forwarded from " + internal.OneLine(m.ForwardedFrom) + "]\n" + quote(text)
	}
	if m.Quote != "" {
		text = join("[In reply to]\n"+quote(m.Quote), text)
	}
	if m.Edited && text != "" {
		text = "[An earlier message was edited, and now reads]\n" + text
	}
	if m.From.Agent != "" && text != "" {
		text = "[From the agent " + internal.OneLine(m.From.Agent) + "]\n" + text
	}
	return text
}

func quote(text string) string {
	if text == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(text, "\n", "\n> ")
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
	note := fmt.Sprintf("[Attached %s: %s]", a.Kind, path)
	switch {
	case a.Kind == hermit.Voice && len(b.Transcriber) > 0:
		said, err := b.hooks.transcribe(ctx, path)
		if err == nil {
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
		hopeless := errors.Is(err, hermit.ErrTooLarge) || errors.Is(err, hermit.ErrUndeliverable) || errors.As(err, new(*os.PathError))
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
