package journal

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Totals are in one file for each month, a row to a line, and rows with the same
// day, agent, model and source add up. The fields have tabs between them, because
// a year of them is read ten times faster than JSON. The last is a full stop, which
// a torn line lacks. From time to time the rows are merged into a new file, whose
// first line has its size then and a name that no other version has.
const (
	usageDir   = "usage"
	monthExt   = ".tsv"
	mergeAfter = 256 << 10 // bytes of new rows
	// nano is the unit of a stored cost. Whole numbers cancel exactly.
	nano = 1e9
)

func (j *Journal) monthPath(month string) string { return j.Root.Private(usageDir, month+monthExt) }

func monthOf(day string) string { return day[:len("2006-01")] }

// Count adds usage that has no entries. The default Day is today. What the disk
// refuses is kept in memory, where Spent sees it, and stored with a later Count.
func (j *Journal) Count(t Total) {
	t.Day = cmp.Or(t.Day, dayOf(time.Now()))
	if !isDay(t.Day) {
		j.note(fmt.Errorf("count usage: %q is no day", t.Day))
	} else if !t.isZero() {
		if j.store(t) {
			j.storeBacklog()
		} else {
			j.backlog.add(t)
		}
	}
}

// A backlog has the totals that could not be stored. Without it, a full disk would
// lift every budget.
type backlog struct {
	mu     sync.Mutex
	totals []Total
}

func (b *backlog) add(t Total) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.totals = merge(append(b.totals, t))
}

func (j *Journal) storeBacklog() {
	b := &j.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	b.totals = slices.DeleteFunc(b.totals, j.store)
}

func (t Total) isZero() bool { return t.Turns == 0 && t.Usage == hermit.Usage{} }

// store reports whether t is now in its month's file.
func (j *Journal) store(t Total) bool {
	unlock, err := internal.Lock(j.Root.Private(usageDir, "lock"))
	if err != nil {
		j.note(err)
		return false
	}
	defer unlock()
	path := j.monthPath(monthOf(t.Day))
	row := appendRow(nil, t)
	offset, err := appendLines(path, row)
	// The header is looked at only once in a while.
	const step = mergeAfter / 8
	if err == nil && offset/step != (offset+int64(len(row)))/step {
		j.note(mergeIfDue(path, offset))
	}
	j.note(err)
	return err == nil
}

func mergeIfDue(path string, size int64) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	var merged int64
	_, _ = fmt.Sscanf(headerOf(f), "# %d", &merged) // a file that was never merged has none
	if err := f.Close(); err != nil || size < merged+mergeAfter {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var totals []Total
	eachRow(data, func(t Total) { totals = append(totals, t) })
	data = data[:0]
	for _, t := range merge(totals) {
		data = appendRow(data, t)
	}
	return hermit.WriteFile(path, append(fmt.Appendf(nil, "# %d %s\n", len(data), rand.Text()), data...))
}

func headerOf(f io.ReaderAt) string {
	start := make([]byte, 64)
	n, _ := f.ReadAt(start, 0) // a short file is no fault
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	return string(line)
}

func appendRow(data []byte, t Total) []byte {
	for _, text := range []string{t.Day, t.Agent, t.Model, string(t.Source)} {
		data = append(append(data, internal.OneLine(text)...), '\t')
	}
	for _, n := range []int64{int64(t.Turns), t.Input, t.Cached, t.Output, nanos(t.Cost)} {
		data = append(strconv.AppendInt(data, n, 10), '\t')
	}
	return append(data, ".\n"...)
}

func nanos(cost float64) int64 {
	if !(math.Abs(cost) < nano) { // no CLI should be able to overflow the sums
		return 0
	}
	return int64(math.Round(cost * nano))
}

// add is Usage.Add with no error of rounding left in the cost.
func add(u, v hermit.Usage) hermit.Usage {
	sum := u.Add(v)
	sum.Cost = math.Round(sum.Cost*nano) / nano
	return sum
}

// eachRow visits the rows that are whole. They do not keep data alive.
func eachRow(data []byte, visit func(Total)) {
	words := map[string]string{}
	for line := range bytes.Lines(data) {
		var fields [9][]byte
		for i := range fields {
			fields[i], line, _ = bytes.Cut(line, []byte{'\t'})
		}
		whole := string(bytes.TrimRight(line, "\r\n")) == "." && len(fields[0]) == len(time.DateOnly)
		var numbers [5]int64
		for i := 0; i < len(numbers) && whole; i++ {
			n, err := strconv.ParseInt(string(fields[4+i]), 10, 64)
			numbers[i] = n
			whole = err == nil
		}
		if !whole {
			continue
		}
		var texts [4]string
		for i := range texts {
			word, known := words[string(fields[i])]
			if !known {
				word = string(fields[i])
				words[word] = word
			}
			texts[i] = word
		}
		visit(Total{
			Day: texts[0], Agent: texts[1], Model: texts[2], Source: hermit.Source(texts[3]), Turns: int(numbers[0]),
			Usage: hermit.Usage{Input: numbers[1], Cached: numbers[2], Output: numbers[3], Cost: float64(numbers[4]) / nano},
		})
	}
}

// merge sorts totals in place, and adds up those with the same key.
func merge(totals []Total) []Total {
	type key struct {
		day, agent, model string
		source            hermit.Source
	}
	index := make(map[key]int, len(totals))
	merged := totals[:0]
	for _, t := range totals {
		k := key{t.Day, t.Agent, t.Model, t.Source}
		if i, seen := index[k]; seen {
			merged[i].Turns += t.Turns
			merged[i].Usage = add(merged[i].Usage, t.Usage)
		} else {
			index[k] = len(merged)
			merged = append(merged, t)
		}
	}
	merged = slices.DeleteFunc(merged, Total.isZero)
	slices.SortFunc(merged, func(x, y Total) int {
		switch {
		case x.Day != y.Day:
			return strings.Compare(x.Day, y.Day)
		case x.Agent != y.Agent:
			return strings.Compare(x.Agent, y.Agent)
		}
		return cmp.Or(strings.Compare(x.Model, y.Model), cmp.Compare(x.Source, y.Source))
	})
	return merged
}

// Totals returns what an agent, or with "" everyone, spent from the local day of
// from to that of to, sorted by day, agent, model and source. A zero time is no bound.
func (j *Journal) Totals(agent string, from, to time.Time) ([]Total, error) {
	var all []Total
	err := j.eachMonth(agent, from, to, func(totals []Total) { all = append(all, merge(totals)...) })
	return all, err
}

// eachMonth visits the rows of one month at a time, unmerged, in a slice that it reuses.
func (j *Journal) eachMonth(agent string, from, to time.Time, visit func([]Total)) error {
	first, last := "0000-00-00", "9999-99-99"
	if !from.IsZero() {
		first = dayOf(from)
	}
	if !to.IsZero() {
		last = dayOf(to)
	}
	files, err := os.ReadDir(j.Root.Private(usageDir))
	if err != nil {
		return internal.IgnoreMissing(err)
	}
	var totals []Total
	for _, f := range files {
		month, ok := strings.CutSuffix(f.Name(), monthExt)
		if !ok || !isDay(month+"-01") || month < monthOf(first) || month > monthOf(last) {
			continue
		}
		data, err := os.ReadFile(j.monthPath(month))
		if err != nil {
			return err
		}
		totals = totals[:0]
		eachRow(data, func(t Total) {
			if first <= t.Day && t.Day <= last && (agent == "" || t.Agent == agent) {
				totals = append(totals, t)
			}
		})
		visit(totals)
	}
	return nil
}

// Spending is what has been used so far in the local day and month.
type Spending struct {
	Today, Month hermit.Usage
}

// Spent returns what an agent, or with "" everyone, has used. It includes what
// running turns have reported so far, in any process, and reads only what is new.
func (j *Journal) Spent(agent string) (Spending, error) {
	today := dayOf(time.Now())
	j.backlog.mu.Lock() // so that no total is seen in both places, or in neither
	defer j.backlog.mu.Unlock()
	m := &j.month
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.refresh(j.monthPath(monthOf(today)), today)
	spent := m.sums[agent]
	for _, t := range j.backlog.totals {
		if (agent == "" || t.Agent == agent) && monthOf(t.Day) == monthOf(today) {
			spent = spent.with(t, today)
		}
	}
	return spent, err
}

// with adds a total of the same month.
func (s Spending) with(t Total, today string) Spending {
	s.Month = add(s.Month, t.Usage)
	if t.Day == today {
		s.Today = add(s.Today, t.Usage)
	}
	return s
}

// monthSums follows the file of the current month.
type monthSums struct {
	mu sync.Mutex
	// sums has everyone's under "". It is of today, from offset bytes of the file with header.
	sums   map[string]Spending
	today  string
	header string
	offset int64
}

func (m *monthSums) refresh(path, today string) error {
	f, info, err := internal.OpenRegular(os.OpenFile, path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) || err != nil && today != m.today {
		m.sums = nil
	}
	if err != nil {
		return internal.IgnoreMissing(err)
	}
	defer f.Close()
	if header := headerOf(f); m.sums == nil || today != m.today || header != m.header || info.Size() < m.offset {
		m.sums = map[string]Spending{}
		m.today = today
		m.header = header
		m.offset = 0
	}
	if info.Size() == m.offset {
		return nil
	}
	data := make([]byte, info.Size()-m.offset)
	if _, err := f.ReadAt(data, m.offset); err != nil {
		return err
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1] // the rest may still be being written
	m.offset += int64(len(data))
	eachRow(data, func(t Total) {
		m.add("", t)
		if t.Agent != "" {
			m.add(t.Agent, t)
		}
	})
	return nil
}

func (m *monthSums) add(agent string, t Total) { m.sums[agent] = m.sums[agent].with(t, m.today) }
