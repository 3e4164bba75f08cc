package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// ErrBadPosition means that a Query has a position that no Entry could have had.
var ErrBadPosition = errors.New("not a position in the journal")

// A Query chooses entries of one agent. A field that is zero leaves nothing out.
type Query struct {
	// Agent is empty for the workers and runs that no agent started.
	Agent   string
	Session string
	Since   time.Time
	// Before and After are positions, whose own entries are left out.
	Before, After string
	// Grep is text to find, in any case, in an entry's words, tool, input or asker.
	Grep string
	// Limit is the most entries that Read returns: the first ones if After is set,
	// and else the last.
	Limit int
}

// Read returns the entries that q chooses, oldest first, and whether Limit left
// out more. It reads little beyond them, and skips lines that are damaged.
func (j *Journal) Read(q Query) (entries []Entry, more bool, err error) {
	backward := q.After == "" && q.Limit > 0
	for e, err := range j.scan(q, backward, nil) {
		if err != nil {
			return nil, false, err
		}
		if q.Limit > 0 && len(entries) == q.Limit {
			more = true
			break
		}
		entries = append(entries, e)
	}
	if backward {
		slices.Reverse(entries)
	}
	return entries, more, nil
}

// All yields the entries that q chooses, oldest first, whatever its Limit. Its
// memory does not grow with them. An error comes last.
func (j *Journal) All(q Query) iter.Seq2[Entry, error] { return j.scan(q, false, nil) }

// followPause is how often Follow looks for what other processes have written.
const followPause = 250 * time.Millisecond

// Follow yields what Read would return, and then each further entry that q chooses,
// whoever writes it, until ctx is done. An error comes last.
func (j *Journal) Follow(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		q := q
		if q.After == "" && q.Limit > 0 {
			older, err := j.beforePage(q)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			q.After = older
		}
		for {
			var passed position
			for e, err := range j.scan(q, false, &passed) {
				if !yield(e, err) || err != nil || ctx.Err() != nil {
					return
				}
				q.After = e.Position
			}
			if passed.day != "" { // what Grep passed over need not be read again
				q.After = max(q.After, passed.String())
			}
			if !internal.Sleep(ctx, followPause, nil) {
				return
			}
		}
	}
}

// beforePage returns the position of the last entry that q's Limit leaves out, if any.
func (j *Journal) beforePage(q Query) (string, error) {
	n := 0
	for e, err := range j.scan(q, true, nil) {
		if n++; n > q.Limit || err != nil {
			return e.Position, err
		}
	}
	return "", nil
}

// At returns the entry at a position. If there is none, the error wraps [ErrBadPosition].
func (j *Journal) At(agent, at string) (e Entry, err error) {
	p, err := parsePosition(at, position{})
	if err := errors.Join(checkAgent(agent), err); err != nil {
		return e, err
	}
	dir, found := j.dir(agent), false
	err = walkFile(filepath.Join(dir, p.day+dayExt), p.offset, math.MaxInt64, forwardLines, func(_ int64, line []byte) bool {
		e, found = filter{}.take(line)
		return false
	})
	if !found {
		return Entry{}, cmp.Or(err, fmt.Errorf("%q is %w", at, ErrBadPosition))
	}
	e.Agent = agent
	e.Position = p.String()
	return withFilesIn(dir, e), nil
}

// A position is where a line begins.
type position struct {
	day    string
	offset int64
}

func (p position) String() string { return fmt.Sprintf("%s.%012d", p.day, p.offset) }

func parsePosition(text string, otherwise position) (position, error) {
	if text == "" {
		return otherwise, nil
	}
	day, digits, _ := strings.Cut(text, ".")
	offset, err := strconv.ParseUint(digits, 10, 62)
	if err != nil || !isDay(day) {
		return position{}, fmt.Errorf("%q is %w", text, ErrBadPosition)
	}
	return position{day, int64(offset)}, nil
}

func isDay(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

// daysIn lists the days that have entries, in order.
func daysIn(dir string) (days []string, err error) {
	files, err := os.ReadDir(dir)
	for _, f := range files {
		if day, ok := strings.CutSuffix(f.Name(), dayExt); ok && isDay(day) {
			days = append(days, day)
		}
	}
	return days, internal.IgnoreMissing(err)
}

// scan notes in passed, unless nil, the last line that it has read to its end.
func (j *Journal) scan(q Query, backward bool, passed *position) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		after, errAfter := parsePosition(q.After, position{})
		before, errBefore := parsePosition(q.Before, position{day: "~"})
		if err := errors.Join(checkAgent(q.Agent), errAfter, errBefore); err != nil {
			yield(Entry{}, err)
			return
		}
		dir := j.dir(q.Agent)
		days, err := daysIn(dir)
		first := after.day
		if !q.Since.IsZero() { // a day sooner, since the writer's zone may have been another
			first = max(first, dayOf(q.Since.AddDate(0, 0, -1)))
		}
		days = slices.DeleteFunc(days, func(day string) bool { return day < first || day > before.day })
		walk := forwardLines
		if backward {
			slices.Reverse(days)
			walk = backwardLines
		}
		f := newFilter(q)
		going := true
		for i := 0; i < len(days) && going && err == nil; i++ {
			day := days[i]
			from, to := int64(0), int64(math.MaxInt64)
			if day == after.day {
				from = after.offset
			}
			if day == before.day {
				to = before.offset
			}
			err = walkFile(filepath.Join(dir, day+dayExt), from, to, walk, func(offset int64, line []byte) bool {
				at := position{day, offset}
				if passed != nil && bytes.HasSuffix(line, []byte{'\n'}) {
					*passed = at
				}
				if e, ok := f.take(line); ok && at != after {
					e.Agent = q.Agent
					e.Position = at.String()
					going = yield(withFilesIn(dir, e), nil)
				}
				return going
			})
		}
		if err != nil && going {
			yield(Entry{}, err)
		}
	}
}

// A lineWalk visits the lines between two offsets until visit returns false.
type lineWalk func(f io.ReaderAt, from, to int64, visit func(offset int64, line []byte) bool) error

func walkFile(path string, from, to int64, walk lineWalk, visit func(int64, []byte) bool) error {
	f, info, err := internal.OpenRegular(os.OpenFile, path, os.O_RDONLY)
	if err != nil {
		return internal.IgnoreMissing(err) // it was pruned just now
	}
	defer f.Close()
	to = min(to, info.Size())
	if from >= to {
		return nil
	}
	return walk(f, from, to, visit)
}

const readSize = 32 << 10

func forwardLines(f io.ReaderAt, from, to int64, visit func(int64, []byte) bool) error {
	lines := bufio.NewScanner(io.NewSectionReader(f, from, to-from))
	lines.Buffer(make([]byte, min(readSize, to-from+1)), math.MaxInt)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i+1], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() && visit(from, lines.Bytes()) {
		from += int64(len(lines.Bytes()))
	}
	return lines.Err()
}

func backwardLines(f io.ReaderAt, from, to int64, visit func(int64, []byte) bool) error {
	var rest []byte // what is read and not yet visited; it begins at to
	for to > from {
		size := min(max(readSize, int64(len(rest))), to-from)
		to -= size
		data := make([]byte, size, size+int64(len(rest)))
		if _, err := f.ReadAt(data, to); err != nil {
			return err
		}
		rest = append(data, rest...)
		for i := bytes.LastIndexByte(rest, '\n'); i >= 0; i = bytes.LastIndexByte(rest, '\n') {
			if !visit(to+int64(i)+1, rest[i+1:]) {
				return nil
			}
			rest = rest[:i]
		}
	}
	visit(from, rest)
	return nil
}

// A filter looks at the bytes of a line first, since decoding costs far more.
type filter struct {
	Query
	session, grep []byte
}

func newFilter(q Query) filter {
	q.Grep = strings.ToLower(q.Grep)
	inner := func(s string) []byte { return bytes.Trim(quote(s), `"`) }
	return filter{q, inner(q.Session), inner(q.Grep)}
}

func (f filter) take(line []byte) (e Entry, ok bool) {
	if !bytes.Contains(line, f.session) || f.Grep != "" && !bytes.Contains(bytes.ToLower(line), f.grep) {
		return e, false
	}
	if json.Unmarshal(internal.WithoutBOM(line), &e) != nil || e.Kind == "" || e.Time.Before(f.Since) {
		return e, false
	}
	return e, (f.Session == "" || e.Session == f.Session) && (f.Grep == "" || e.mentions(f.Grep))
}

// mentions takes text in lower case.
func (e Entry) mentions(text string) (found bool) {
	look := func(s string) string {
		found = found || strings.Contains(strings.ToLower(s), text)
		return ""
	}
	for _, s := range append([]string{e.Text, e.Error, e.Tool, e.Asker.Name, e.Asker.From.Name, e.Asker.From.Agent}, e.Files...) {
		look(s)
	}
	if !found {
		mapStrings(e.Input, look)
	}
	return found
}
