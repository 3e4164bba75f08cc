package bridge

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The folders of a bridge, under Agent.Private.
const (
	queueDir = "queue"     // <seq>-<key>.json, a record
	filesDir = "files"     // <key>/, what a record's prompt and replies need
	seenDir  = "seen"      // <key>, with its version, for each message that was dealt with
	asideDir = "set-aside" // <seq>-<key>/, a record that was given up, and its files
)

const (
	// keepSeen is far more than a channel delivers again: Telegram, 100.
	keepSeen = 512
	// pruneEvery is the number of messages between two looks at seenDir.
	pruneEvery = 128
)

// A store is the records on disk. It keeps no record's owner from changing it:
// what the disk refuses is kept as a copy, and written by flush.
type store struct {
	agent       hermit.Agent
	warn        func(doing string, err error)
	beforeWrite func() error
	// disk hears, with no lock held, how each change went.
	disk interface {
		failed(chat hermit.Chat, err error)
		worked()
		changed()
	}
	lastSeq atomic.Int64

	mu sync.Mutex
	// files has every record that is not finished, by key.
	files   map[string]*file
	retired int
}

// A file is where one record is kept.
type file struct {
	name, version string
	// ext is empty if nothing has been written yet.
	ext string
	// behind is what the disk refused, if anything.
	behind *record
}

// nextSeq follows the clock, so that another process's records sort in, and
// never goes back.
func (s *store) nextSeq() int64 { return s.passSeq(time.Now().UnixNano()) }

func (s *store) passSeq(least int64) int64 {
	for {
		last := s.lastSeq.Load()
		next := max(last+1, least)
		if s.lastSeq.CompareAndSwap(last, next) {
			return next
		}
	}
}

func (s *store) newRecord(k kind, m hermit.Message) *record {
	return &record{content: content{State: queued, Kind: k, Message: m, Version: versionOf(m)}, seq: s.nextSeq(), key: keyOf(m)}
}

// A brokenFile is one in the queue that was no record, and is now in dir.
type brokenFile struct {
	dir   string
	cause error
}

// load reads the records that it has not read or written before, oldest first.
func (s *store) load() (records []*record, broken []brokenFile, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := os.ReadDir(s.agent.Private(queueDir))
	if internal.IgnoreMissing(err) != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		path := s.agent.Private(queueDir, e.Name())
		if strings.HasPrefix(e.Name(), ".") {
			if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
				_ = os.Remove(path) // half written when the program died
			}
			continue
		}
		_, key, _ := strings.Cut(strings.TrimSuffix(e.Name(), filepath.Ext(path)), "-")
		if f := s.files[key]; f != nil && f.name+f.ext == e.Name() {
			continue
		}
		rec, err := readRecord(path)
		switch {
		case err != nil:
			broken = append(broken, brokenFile{s.discard(path, err), err})
		case s.files[key] != nil || s.seen(key):
			_ = os.Remove(path) // its write was reported as failed, so it came again
		default:
			s.track(rec).ext = filepath.Ext(path)
			s.passSeq(max(rec.seq, rec.Order))
			records = append(records, rec)
		}
	}
	return records, slices.DeleteFunc(broken, func(f brokenFile) bool { return f.dir == "" }), nil
}

func (s *store) track(rec *record) *file {
	if s.files == nil {
		s.files = map[string]*file{}
	}
	if s.files[rec.key] == nil {
		s.files[rec.key] = &file{name: rec.name(), version: rec.Version}
	}
	return s.files[rec.key]
}

// has reports whether a message came before. If it has no file even so, the
// error says whether it has one now.
func (s *store) has(key string) (bool, error) {
	s.mu.Lock()
	f := s.files[key]
	known := f != nil || s.seen(key)
	unwritten := f != nil && f.ext == ""
	s.mu.Unlock()
	if unwritten {
		return true, s.catchUp(f)
	}
	return known, nil
}

func (s *store) seen(key string) bool {
	_, err := os.Lstat(s.agent.Private(seenDir, key))
	return err == nil
}

// try writes rec. If that fails, all is as it was.
func (s *store) try(rec *record) error {
	s.mu.Lock()
	f := s.track(rec)
	err := s.change(f, rec)
	if err != nil && f.ext == "" && f.behind == nil {
		delete(s.files, rec.key)
	}
	s.mu.Unlock()
	return s.report(rec, err)
}

// save writes rec, now or once the disk allows. A record that is finished
// becomes an entry in seenDir.
func (s *store) save(rec *record) error {
	s.mu.Lock()
	f := s.track(rec)
	err := s.change(f, rec)
	if err != nil {
		f.behind = rec.copy()
		s.markRan(f, rec)
	}
	s.mu.Unlock()
	return s.report(rec, err)
}

// markRan keeps a turn whose answer the disk refused from running again.
func (s *store) markRan(f *file, rec *record) {
	if rec.State == answered && f.ext == recordExt && rename(s.path(f), s.agent.Private(queueDir, f.name+ranExt)) == nil {
		f.ext = ranExt
	}
}

// retire ends records whose messages another record now holds.
func (s *store) retire(records ...*record) {
	for _, rec := range records {
		rec.State = answered
		rec.Replies = nil
		_ = s.save(rec) // retried
	}
}

// merge makes the messages of other records parts of rec. If that cannot be
// written, all is as it was.
func (s *store) merge(rec *record, parts []*record) error {
	if len(parts) == 0 {
		return nil
	}
	before := rec.content
	absorb(rec, parts)
	if err := s.try(rec); err != nil {
		rec.content = before
		return err
	}
	s.retire(parts...)
	return nil
}

// flush writes what the disk refused.
func (s *store) flush() {
	s.mu.Lock()
	files := slices.SortedFunc(maps.Values(s.files), func(x, y *file) int { return cmp.Compare(x.name, y.name) })
	s.mu.Unlock()
	for _, f := range files {
		if s.catchUp(f) != nil {
			return
		}
	}
}

func (s *store) catchUp(f *file) error {
	s.mu.Lock()
	rec := f.behind
	if rec == nil {
		s.mu.Unlock()
		return nil
	}
	err := s.change(f, rec)
	s.mu.Unlock()
	return s.report(rec, err)
}

func (s *store) report(rec *record, err error) error {
	s.disk.changed()
	if err != nil {
		s.disk.failed(rec.Message.Chat, err)
	} else if !rec.finished() { // a full disk still lets a file be removed
		s.disk.worked()
	}
	return err
}

func (s *store) path(f *file) string {
	return s.agent.Private(queueDir, f.name+cmp.Or(f.ext, recordExt))
}

func (s *store) change(f *file, rec *record) error {
	err := s.beforeWrite()
	switch {
	case err != nil:
	case rec.finished():
		err = s.remove(f, rec)
	default:
		err = s.write(f, rec)
	}
	if err == nil {
		f.behind = nil
	}
	return err
}

func (s *store) write(f *file, rec *record) error {
	data, err := json.Marshal(rec.content)
	if err == nil {
		err = hermit.WriteFile(s.path(f), data)
	}
	if err == nil {
		f.ext = cmp.Or(f.ext, recordExt)
	}
	return err
}

// remove is not flushed: after a power cut the worst is a reply sent again.
func (s *store) remove(f *file, rec *record) error {
	var err error
	if rec.Message.ID != "" {
		err = s.remember(f, rec.key)
	} else {
		err = internal.IgnoreMissing(os.Remove(s.path(f)))
	}
	if err != nil {
		return err
	}
	s.dropFiles(rec.key)
	delete(s.files, rec.key)
	if len(s.files) == 0 {
		s.files = nil
	}
	return nil
}

func (s *store) remember(f *file, key string) error {
	seen := s.agent.Private(seenDir, key)
	if err := os.MkdirAll(filepath.Dir(seen), 0o700); err != nil {
		return err
	}
	if err := rename(s.path(f), seen); internal.IgnoreMissing(err) != nil {
		return err
	}
	if err := os.WriteFile(seen, []byte(f.version), 0o600); err != nil {
		return err
	}
	if s.retired%pruneEvery == 0 {
		s.pruneSeen()
	}
	s.retired++
	return nil
}

// rename waits for a file that `status` is reading, which matters on Windows.
func rename(from, to string) error {
	return internal.WhenFree(func() error { return os.Rename(from, to) })
}

func (s *store) pruneSeen() {
	entries, _ := os.ReadDir(s.agent.Private(seenDir))
	if len(entries) <= keepSeen {
		return
	}
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(x, y fs.FileInfo) int { return x.ModTime().Compare(y.ModTime()) })
	for _, f := range files[:max(0, len(files)-keepSeen)] {
		_ = os.Remove(s.agent.Private(seenDir, f.Name()))
	}
}

// keepFiles copies files, under their own names, to the folder of a record.
func (s *store) keepFiles(key string, files []string) ([]string, error) {
	var kept []string
	for i, from := range files {
		to := s.agent.Private(filesDir, key, strconv.Itoa(i), filepath.Base(from))
		if err := internal.CopyRegular(to, os.OpenFile, from, hermit.MaxFile); err != nil {
			return nil, err
		}
		kept = append(kept, to)
	}
	return kept, nil
}

func (s *store) dropFiles(key string) { _ = os.RemoveAll(s.agent.Private(filesDir, key)) }
