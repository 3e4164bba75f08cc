package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	uploadsDir = "uploads"
	maxUpload  = 100 << 20
	// maxUploads and maxUploadBytes bound what waits for one agent.
	maxUploads     = 1000
	maxUploadBytes = 1 << 30
	maxAttachments = 20
	maxFileName    = 255
	// uploadLife is how long a file stays that no stored message names.
	uploadLife = 24 * time.Hour
)

// uploads are the files of messages, from their request until a turn fetches them.
// Each is a file named by its ID, with its description beside it as JSON.
type uploads struct {
	root hermit.Root
	// named returns the Ref of each file of an agent's stored messages.
	named func(agent string) map[string]bool

	mu sync.Mutex
	// coming counts, by agent, the bytes that requests under way may yet write.
	coming map[string]int64
}

func (u *uploads) path(agent, name string) string {
	return hermit.Agent{Root: u.root, Name: agent}.Private(uploadsDir, name)
}

func (u *uploads) receive(w http.ResponseWriter, r *http.Request, _ Key) error {
	agent, name := r.PathValue("agent"), r.URL.Query().Get("name")
	if name == "" || len(name) > maxFileName {
		return refuse(http.StatusBadRequest, "give the file's name, of up to %d bytes, as ?name=", maxFileName)
	}
	size := r.ContentLength
	if size < 0 {
		size = maxUpload
	}
	release, err := u.makeRoom(agent, size)
	if err != nil {
		return err
	}
	defer release()

	id := hashOf(rand.Text())[:idLength]
	file := hermit.Attachment{Kind: hermit.Document, Ref: agent + "/" + id, Name: name, MIME: r.Header.Get("Content-Type")}
	file.Size, err = save(u.path(agent, id), r.Body)
	if err == nil {
		err = internal.WriteJSON(u.path(agent, id+".json"), file, internal.Flushed)
	}
	if err != nil {
		_ = os.Remove(u.path(agent, id))
		return err
	}
	return writeStatus(w, http.StatusCreated, upload{ID: id, Name: name, Size: file.Size})
}

func save(path string, from io.Reader) (int64, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := io.Copy(f, from)
	return n, errors.Join(err, f.Sync(), f.Close())
}

// makeRoom clears away what is no longer needed, and holds a place for size bytes.
func (u *uploads) makeRoom(agent string, size int64) (release func(), err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	count, bytes := u.prune(agent)
	if count >= maxUploads || bytes+u.coming[agent]+size > maxUploadBytes {
		return nil, refuse(http.StatusInsufficientStorage,
			"%s has its limit of uploads, which is %d files or %d GiB: each is cleared away a day after it came", agent, maxUploads, maxUploadBytes>>30)
	}
	if err := os.MkdirAll(u.path(agent, ""), 0o700); err != nil {
		return nil, err
	}
	if u.coming == nil {
		u.coming = map[string]int64{}
	}
	u.coming[agent] += size
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.coming[agent] -= size
	}, nil
}

// prune returns what is left.
func (u *uploads) prune(agent string) (count int, bytes int64) {
	files, _ := os.ReadDir(u.path(agent, "")) // there may be none yet
	named := sync.OnceValue(func() map[string]bool { return u.named(agent) })
	for _, f := range files {
		info, err := f.Info()
		switch id := f.Name(); {
		case err != nil || !isID(id):
		case time.Since(info.ModTime()) > uploadLife && !named()[agent+"/"+id]:
			_ = os.Remove(u.path(agent, id+".json")) // the next look tries again
			_ = os.Remove(u.path(agent, id))
		default:
			count++
			bytes += info.Size()
		}
	}
	return count, bytes
}

// tidy clears away an agent's old uploads.
func (u *uploads) tidy(agent string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.prune(agent)
}

func (u *uploads) attachments(agent string, ids []string) (files []hermit.Attachment, err error) {
	if len(ids) > maxAttachments {
		return nil, refuse(http.StatusBadRequest, "a message can have %d files, and this has %d", maxAttachments, len(ids))
	}
	for _, id := range ids {
		var file hermit.Attachment
		if isID(id) {
			file, err = internal.ReadJSON[hermit.Attachment](u.path(agent, id+".json"))
		}
		if err != nil {
			return nil, err
		}
		if file.Ref == "" {
			return nil, refuse(http.StatusBadRequest, "%s has no upload %q: give the id that /api/agents/%[1]s/files returned", agent, abridge(id, maxGist))
		}
		files = append(files, file)
	}
	return files, nil
}

func (u *uploads) fetch(ref string, w io.Writer) error {
	agent, id, _ := strings.Cut(ref, "/")
	f, err := (*os.File)(nil), fs.ErrNotExist
	if hermit.CheckName(agent) == nil && isID(id) {
		f, err = os.Open(u.path(agent, id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the upload is gone: %w", hermit.ErrUndeliverable)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

func attachmentNames(m hermit.Message) (names []string) {
	for _, f := range m.Files {
		names = append(names, f.Name)
	}
	return names
}
