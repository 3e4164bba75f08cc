package bridge

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func pngOf(width, height int) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height)))
	return data.Bytes()
}

func (r *rig) inbox() (contents [][]byte) {
	paths, _ := filepath.Glob(filepath.Join(r.Agent.Dir(), inboxDir, "*", "*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		r.is.NoErr(err)
		contents = append(contents, data)
	}
	return contents
}

func (r *rig) file(kind hermit.FileKind, name string, data []byte) []hermit.Attachment {
	return []hermit.Attachment{r.ch.Attach(kind, name, data)}
}

func TestAlbumIsOneTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		var widths []int
		r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
			for _, path := range c.Prompt.Images {
				data, _ := os.ReadFile(path)
				config, _ := png.DecodeConfig(bytes.NewReader(data))
				widths = append(widths, config.Width)
			}
			return c.Play(ctx)
		}
		r.start()
		wide, small, group := pngOf(3600, 20), pngOf(10, 10), hermit.Chat{ID: "-1"}
		first := r.deliver(hermit.Message{Chat: group, Group: true, Addressed: true, Album: "a", Text: "caption", Files: r.file(hermit.Photo, "", wide)})
		pass(time.Second)
		r.deliver(hermit.Message{Chat: group, Group: true, Album: "a", Files: r.file(hermit.Document, "same.png", small)})
		pass(time.Second)
		last := r.deliver(hermit.Message{Chat: group, Group: true, Album: "a", Files: r.file(hermit.Document, "../../AGENTS.md", []byte("text"))})
		r.has(r.answer(first).Text, "caption", "-1-photo.jpg]", "-2-same.png]", "-3-AGENTS.md]")
		r.is.Equal(r.answer(last).Text, "")
		r.is.Equal(len(r.prompts()), 1)
		r.is.Equal(widths, []int{1800, 10})
		r.is.Equal(r.inbox(), [][]byte{wide, small, []byte("text")})
	})
}

func TestSplitPasteIsOneTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		began := time.Now()
		r.talk("ordinary")
		r.is.Equal(time.Since(began), time.Duration(0))

		cut, atLine := strings.Repeat("a", fullPart), strings.Repeat("b", 3000)
		id := r.deliver(hermit.Message{Text: cut, Partial: true})
		pass(time.Second)
		r.deliver(hermit.Message{Text: atLine, Partial: true})
		r.send("/end of it")
		r.answer(id)
		r.is.Equal(r.prompts()[1], cut+atLine+"\n/end of it")

		// Sent an hour apart, and delivered together.
		r.deliver(hermit.Message{Text: "long", Partial: true, Time: time.Now().Add(-time.Hour)})
		r.talk("unrelated")
		r.answer(r.deliver(hermit.Message{Text: "alone", Partial: true}))
		r.is.Equal(r.prompts()[2:], []string{"long", "unrelated", "alone"})
	})
}

func TestOthersWordsAreMarked(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.deliver(hermit.Message{Text: "why?", Quote: "a\nb"})
		r.deliver(hermit.Message{Text: "/reset", ForwardedFrom: "Some\nOne"})
		r.answer(r.deliver(hermit.Message{Text: "fixed", Edited: true}))
		r.is.Equal(r.prompts(), []string{
			"[In reply to]\n> a\n> b\n\nwhy?",
			"[Forwarded from Some One]\n> /reset",
			"[An earlier message was edited, and now reads]\nfixed",
		})
	})
}

// A flakyFetcher breaks off its first two downloads.
type flakyFetcher struct {
	*hermittest.Channel
	tries *int
}

func (f flakyFetcher) Fetch(ctx context.Context, a hermit.Attachment, w io.Writer) error {
	if *f.tries++; *f.tries <= 2 {
		_, _ = io.WriteString(w, "the first half of it")
		return errors.New("connection reset")
	}
	return f.Channel.Fetch(ctx, a, w)
}

func TestFilesThatGoWrong(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Channel = flakyFetcher{r.ch, new(int)}
		r.start()
		r.answer(r.deliver(hermit.Message{Files: r.file(hermit.Video, "", []byte("whole"))}))
		r.is.Equal(r.inbox(), [][]byte{[]byte("whole")})

		big := []hermit.Attachment{{Kind: hermit.Document, Name: "big.zip", Size: 21 << 20}}
		d := r.answer(r.deliver(hermit.Message{Files: big}))
		r.is.Equal(d.Kind, hermit.Failure)
		r.has(d.Text, "big.zip", "20 MiB")
		r.has(r.answer(r.deliver(hermit.Message{Text: "caption", Files: big})).Text, "echo: caption", "could not be fetched")
		r.is.Equal(len(r.inbox()), 1)

		absurd := pngOf(1, 1)
		binary.BigEndian.PutUint64(absurd[16:], 60000<<32|60000)
		binary.BigEndian.PutUint32(absurd[29:], crc32.ChecksumIEEE(absurd[12:29]))
		r.answer(r.deliver(hermit.Message{Files: r.file(hermit.Photo, "", absurd)}))
		r.is.Equal(len(r.saying("not shown to the model")), 1)
		r.is.Equal(r.host.Calls()[2].Prompt.Images, nil)

		outside := r.t.TempDir()
		r.is.NoErr(os.RemoveAll(filepath.Join(r.Agent.Dir(), inboxDir)))
		r.is.NoErr(os.Symlink(outside, filepath.Join(r.Agent.Dir(), inboxDir)))
		r.is.Equal(r.answer(r.deliver(hermit.Message{Files: r.file(hermit.Audio, "a", nil)})).Kind, hermit.Failure)
		escaped, _ := os.ReadDir(outside)
		r.is.Equal(len(escaped), 0)
	})
}

func TestSafeNames(t *testing.T) {
	t.Parallel()
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"..", "/", `\`, "\x00", "\xff", "$(x)", "\u202e", strings.Repeat("長", 90), "."}))
	rapid.Check(t, func(t *rapid.T) {
		name := safeName(hermit.Attachment{Name: strings.Join(rapid.SliceOf(piece).Draw(t, "name"), "")})
		if name == "" || len(name) > 116 || !utf8.ValidString(name) || name[0] == '.' || strings.ContainsAny(name, "/\\\x00 \n$`'\";&|<>*?:\u202e") {
			t.Fatalf("unsafe: %q", name)
		}
	})
}

func TestAGroupsAlbumIsWholeWhereverItsMentionIs(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		part := func(album, name string, addressed bool) string {
			return r.deliver(hermit.Message{Chat: hermit.Chat{ID: "-1"}, Group: true, Addressed: addressed, Album: album, Files: r.file(hermit.Document, name, []byte(name))})
		}
		part("not ours", "x", false)
		first := part("ours", "a", false)
		part("ours", "b", true)
		part("ours", "c", false)
		r.answer(first)
		r.is.Equal(r.inbox(), [][]byte{[]byte("a"), []byte("b"), []byte("c")})
	})
}
