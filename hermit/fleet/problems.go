package fleet

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// problemScope is that of the problems that last only as long as this run.
const problemScope = "fleet"

// problems are the standing problems, each with a file for status to read.
type problems struct {
	root hermit.Root
	log  *slog.Logger

	mu         sync.Mutex
	texts      map[string]string
	unrecorded map[string]bool // those whose files are behind
}

// open comes before any other call.
func (p *problems) open(root hermit.Root, log *slog.Logger) {
	p.root = root
	p.log = log
	p.texts = map[string]string{}
	p.unrecorded = map[string]bool{}
}

func (p *problems) text(key string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.texts[key]
}

// report records a standing problem, or with nil its end. A new one is logged,
// and report says whether it was new.
func (p *problems) report(key string, problem error) (isNew bool) {
	text := ""
	if problem != nil {
		text = problem.Error()
	}
	p.mu.Lock()
	old := p.texts[key]
	if text == "" {
		delete(p.texts, key)
	} else {
		p.texts[key] = text
	}
	p.mu.Unlock()
	if old == text {
		return false
	}
	if text != "" {
		p.log.Error(text)
	}
	if err := p.record(key); err != nil {
		p.log.Error("cannot record a problem", "error", err)
	}
	return text != ""
}

// record brings the file of a problem up to date, or notes that it is behind.
func (p *problems) record(key string) error {
	p.mu.Lock() // through the write, so that an older text cannot land last
	defer p.mu.Unlock()
	if err := p.root.SetProblem(problemScope+"/"+key, p.texts[key]); err != nil {
		p.unrecorded[key] = true
		return err
	}
	delete(p.unrecorded, key)
	return nil
}

func (p *problems) recordAgain() {
	p.mu.Lock()
	keys := slices.Collect(maps.Keys(p.unrecorded))
	p.mu.Unlock()
	for _, key := range keys {
		_ = p.record(key) // logged the first time
	}
}

func (p *problems) clearFiles() {
	if err := p.root.ClearProblems(problemScope); err != nil {
		p.log.Error("cannot clear old problems", "error", err)
	}
}

// alarm reports a problem, and tells the master's chat of a new one.
func (f *Fleet) alarm(key string, problem error) {
	if f.problems.report(key, problem) {
		// Errors quote files, which are not Markdown.
		text := "⚠️ A problem in the fleet:\n\n    " + strings.ReplaceAll(problem.Error(), "\n", "\n    ")
		f.spawn(func() {
			f.loader.mu.Lock() // the master may be yet to start
			master := f.Master()
			f.loader.mu.Unlock()
			_ = f.tell(master, hermit.Reply{Text: text})
		})
	}
}
