package telegram

import (
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // the formats that can go as a photo
	_ "image/png"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"
	_ "golang.org/x/image/webp"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	maxUpload = 50 << 20
	maxPhoto  = 10 << 20
)

func isImage(path string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp", ".gif"}, strings.ToLower(filepath.Ext(path)))
}

// An upload is a file that tgbotapi can read from the start on each try, and
// cannot close.
type upload struct {
	name string
	data io.ReaderAt
	size int64
}

func (u upload) reader() io.Reader                      { return io.NewSectionReader(u.data, 0, u.size) }
func (u upload) NeedsUpload() bool                      { return true }
func (u upload) UploadData() (string, io.Reader, error) { return u.name, u.reader(), nil }
func (u upload) SendData() string                       { return "" }

// fitsPhoto is false for a GIF too, which as a photo would stop moving.
func (u upload) fitsPhoto() bool {
	c, format, err := image.DecodeConfig(u.reader())
	return err == nil && format != "gif" && u.size <= maxPhoto &&
		c.Width+c.Height <= 10000 && c.Width <= 20*c.Height && c.Height <= 20*c.Width
}

func (o *outgoing) sendPath(ctx context.Context, path string) error {
	name := oneLine(filepath.Base(path), 255)
	// Look before opening: opening a named pipe would never return.
	info, err := os.Stat(path)
	if err != nil {
		return o.excuse(ctx, name, errors.Unwrap(err)) // the chat need not see the path
	}
	if !info.Mode().IsRegular() {
		return o.excuse(ctx, name, errors.New("it is not a regular file"))
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return o.excuse(ctx, name, fs.ErrPermission)
	} else if err != nil {
		return fmt.Errorf("telegram: %w", err) // such as a lack of descriptors, which can pass
	}
	defer f.Close()
	return o.sendFile(ctx, upload{name, f, info.Size()}, "")
}

func (o *outgoing) sendWhole(ctx context.Context, text string) error {
	return o.sendFile(ctx, upload{"answer.md", strings.NewReader(text), int64(len(text))}, "This is too long for the chat. Here is all of it.")
}

func (o *outgoing) sendFile(ctx context.Context, u upload, caption string) error {
	switch {
	case u.size == 0:
		return o.excuse(ctx, u.name, errors.New("it is empty"))
	case u.size > maxUpload:
		return o.excuse(ctx, u.name, fmt.Errorf("it is %.1f MB, and a bot can send at most 50 MB", float64(u.size)/(1<<20)))
	}
	params := tg.Params{}
	params.AddNonEmpty("caption", caption)
	if isImage(u.name) {
		_ = o.bot.showAction(ctx, o.chat, tg.ChatUploadPhoto)
		if u.fitsPhoto() {
			if err := o.try(ctx, "sendPhoto", caption, params, tg.RequestFile{Name: "photo", Data: u}); !rejected(err) {
				return err
			}
		}
	} else {
		_ = o.bot.showAction(ctx, o.chat, tg.ChatUploadDocument)
	}
	err := o.try(ctx, "sendDocument", caption, params, tg.RequestFile{Name: "document", Data: u})
	if rejected(err) || errors.Is(err, hermit.ErrTooLarge) {
		return o.excuse(ctx, u.name, refusal(err))
	}
	return err
}

// excuse takes a file's place, so that the pieces keep their numbers and the
// rest of the reply still goes.
func (o *outgoing) excuse(ctx context.Context, name string, cause error) error {
	o.bot.warn("telegram: a file was not sent", fmt.Errorf("%s: %w", name, cause))
	return o.sendText(ctx, "sendMessage", plainPage(fmt.Sprintf("Could not send %s: %v.", name, cause)))
}

// Fetch implements hermit.Fetcher. Telegram lets a bot download 20 MB. A
// server run with --local has no such limit, and its files are read from its
// folder. After an error, w may hold part of the file.
func (b *Bot) Fetch(ctx context.Context, a hermit.Attachment, w io.Writer) error {
	f, err := b.locate(ctx, a.Ref)
	switch {
	case errors.Is(err, hermit.ErrTooLarge):
		return fmt.Errorf("%w; a bot can download at most 20 MB", err)
	case err != nil:
		return err
	case f.Path == "":
		return fmt.Errorf("telegram: the file is not available: %w", hermit.ErrUndeliverable)
	case strings.HasPrefix(f.Path, "/") || filepath.IsAbs(f.Path):
		return b.copyLocal(f.Path, w)
	}
	// tgbotapi's own link is always to api.telegram.org.
	link := b.baseURL() + "/file/bot" + b.Token + "/" + (&url.URL{Path: f.Path}).EscapedPath()
	return b.exchange(ctx, "download", transferTimeout, func(c boundClient) error {
		request, err := http.NewRequest(http.MethodGet, link, nil)
		if err != nil {
			return err
		}
		resp, err := c.Do(request)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		}
		n, err := io.Copy(w, resp.Body)
		if err == nil && f.Size != 0 && n != f.Size {
			err = fmt.Errorf("got %d bytes in place of %d", n, f.Size)
		}
		return err
	})
}

// locate asks where a file is. Telegram refuses one that it cannot get just now
// in the words that it has for one that is gone, so that is tried a few times.
func (b *Bot) locate(ctx context.Context, id string) (f file, err error) {
	for attempt := 1; ; attempt++ {
		err = b.paced(ctx, "", classFree, func() error { return b.call(ctx, "getFile", tg.Params{"file_id": id}, &f) })
		if attempt == 5 || !refusal(err).says("temporarily unavailable") {
			return f, err
		}
		if err := sleep(ctx, backoff(attempt, time.Second, 8*time.Second)); err != nil {
			return f, err
		}
	}
}

// copyLocal reads a file that a server run with --local has put on its disk, in
// a folder named after the token. So no other file is read at a server's word,
// and no error may show the path.
func (b *Bot) copyLocal(path string, w io.Writer) error {
	path = filepath.Clean(path)
	shown := b.redact(path)
	if shown == path {
		return fmt.Errorf("telegram: the server names %s, which is not in this bot's folder: %w", path, hermit.ErrUndeliverable)
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("telegram: %s: %w; the folder of a server run with --local must be readable here, at the same path: %w",
			shown, errors.Unwrap(err), hermit.ErrUndeliverable)
	}
	if err == nil {
		defer f.Close()
		_, err = io.Copy(w, f)
	}
	if err != nil {
		return errors.New("telegram: " + b.redact(err.Error()))
	}
	return nil
}
