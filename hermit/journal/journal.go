package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const dayExt = ".jsonl"

// A Journal writes and reads the records of one root. It needs no running fleet,
// and any number of processes may write at once. It must not be copied after use.
//
// Entries are lines of JSON, in one file for each agent and local day. Totals of
// usage are kept apart, and outlive both the entries and the agent. Nothing that
// writes returns an error, since no turn should fail for want of a record.
type Journal struct {
	Root hermit.Root
	// Log, if set, gets a line for each turn, and is told when writing fails.
	Log *slog.Logger

	// writing makes watchers see entries in the order of their positions.
	writing sync.Mutex
	failed  atomic.Pointer[failure]
	secrets secrets
	live    live
	month   monthSums
	backlog backlog
}

// dir holds the entries of an agent, or with "" those that are no agent's.
func (j *Journal) dir(agent string) string {
	if agent == "" {
		return j.Root.Private("journal")
	}
	return hermit.Agent{Root: j.Root, Name: agent}.Private("journal")
}

func checkAgent(name string) error {
	if name == "" {
		return nil
	}
	return hermit.CheckName(name)
}

func dayOf(t time.Time) string { return t.Local().Format(time.DateOnly) }

// Append adds an entry to the journal of e.Agent. The default Time is now, and the
// default Session between turns is the agent's conversation. Secrets are taken
// out, and a tool's result is clipped. The Files of a Reply are kept for as long
// as the entry is. Usage is not counted: see [Journal.Count].
func (j *Journal) Append(e Entry) {
	if err := checkAgent(e.Agent); err != nil {
		j.note(err)
		return
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	if e.Session == "" && e.Turn == "" && e.Agent != "" {
		state, _ := hermit.Agent{Root: j.Root, Name: e.Agent}.State() // its best reading will do
		e.Session = state.Session
	}
	e.Position = ""
	e = j.clean(e)
	var errFiles error
	if e.Kind == Reply {
		e.Files, errFiles = j.keepFiles(j.dir(e.Agent), dayOf(e.Time), e.Files)
	}
	j.note(errors.Join(errFiles, j.write(e)))
}

func (j *Journal) write(e Entry) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return err
	}
	dir, day := j.dir(e.Agent), dayOf(e.Time)
	j.writing.Lock()
	defer j.writing.Unlock()
	offset, err := appendLines(filepath.Join(dir, day+dayExt), line.Bytes())
	if err == nil {
		e.Position = position{day, offset}.String()
	}
	j.live.entry(withFilesIn(dir, e))
	return err
}

// appendLines adds whole lines in one write, and returns where they begin.
func appendLines(path string, lines []byte) (offset int64, err error) {
	const flag = os.O_RDWR | os.O_APPEND | os.O_CREATE
	f, err := os.OpenFile(path, flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return 0, err
		}
		f, err = os.OpenFile(path, flag, 0o600)
	}
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	data := lines
	if last := []byte{0}; size > 0 {
		if _, err := f.ReadAt(last, size-1); err != nil || last[0] != '\n' {
			data = append([]byte{'\n'}, lines...) // a torn line must not spoil this one
		}
	}
	if _, err := f.Write(data); err != nil {
		return 0, err
	}
	end, err := f.Seek(0, io.SeekCurrent)
	return end - int64(len(lines)), err
}

// A failure is a write that was lost. It stands for those in the next failureSpan too.
type failure struct {
	err error
	at  time.Time
}

const failureSpan = 10 * time.Minute

// recentFailure returns why a write has failed lately, or nil.
func (j *Journal) recentFailure() error {
	if last := j.failed.Load(); last != nil && time.Since(last.at) < failureSpan {
		return last.err
	}
	return nil
}

// note takes the outcome of a write.
func (j *Journal) note(err error) {
	if err == nil || j.recentFailure() != nil {
		return
	}
	j.failed.Store(&failure{err, time.Now()})
	if j.Log != nil {
		j.Log.Warn("the journal cannot be written", "error", err)
	}
}
