package schedule

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// jobHistory is the history of a root's jobs, saved at each change.
type jobHistory struct {
	sync.Mutex
	history
	path string
}

func (h *jobHistory) change(do func()) error {
	h.Lock()
	defer h.Unlock()
	do()
	return h.save(h.path)
}

// A jobCall has a job run out of turn. It is busy from then, or from when the job
// falls due, until the run has ended.
type jobCall struct {
	busy atomic.Bool
	poke chan struct{}
}

// StartJob has one of Jobs run now, and does not wait for it.
func (s *Scheduler) StartJob(name string) error {
	found, _ := s.jobCalls.Load(name)
	call, ok := found.(*jobCall)
	switch {
	case !ok:
		return fmt.Errorf("the fleet has no job %q", name)
	case call.busy.Swap(true):
		return fmt.Errorf("%s was not run: %w", name, errRunning)
	}
	select {
	case call.poke <- struct{}{}:
	default:
	}
	return nil
}

func (s *Scheduler) startJobs(ctx context.Context, running *sync.WaitGroup) error {
	h := &jobHistory{path: s.Root.Private(historyFile)}
	var err error
	h.history, err = loadHistory(h.path)
	s.warn(err)
	if len(s.Jobs)+len(h.history) == 0 {
		return nil
	}
	maps.DeleteFunc(h.history, func(name string, _ *record) bool {
		return !slices.ContainsFunc(s.Jobs, func(j Job) bool { return j.Name == name })
	})
	var loops []func()
	for _, job := range s.Jobs {
		next, err := job.When.compile()
		if err != nil {
			return fmt.Errorf("the job %s: %w", job.Name, err)
		}
		r, _ := h.follow(job.Name, job.When, time.Now())
		r.Running = "" // a crash cut it, so it is still due
		call := &jobCall{poke: make(chan struct{}, 1)}
		s.jobCalls.Store(job.Name, call)
		loops = append(loops, func() {
			defer s.jobCalls.Delete(job.Name)
			for due := next(r.From); !due.IsZero() && sleepUntil(ctx, due, call.poke); due = next(r.From) {
				if call.busy.Load() {
					due = time.Now().Round(0)
				}
				if !due.After(time.Now()) {
					call.busy.Store(true)
					s.runJob(ctx, job, h, r, due)
					call.busy.Store(false)
				}
			}
		})
	}
	s.warn(h.save(h.path))
	for _, loop := range loops {
		running.Go(loop)
	}
	return nil
}

func (s *Scheduler) runJob(ctx context.Context, job Job, h *jobHistory, r *record, due time.Time) {
	s.warn(h.change(func() { r.Running, r.Started = job.Name, time.Now().Round(0) }))
	limited, cancel := context.WithTimeout(ctx, runLimit)
	text, err := job.Run(limited)
	cancel()
	reply := hermit.Reply{Kind: hermit.Answer, Text: text}
	cut := err != nil && ctx.Err() != nil
	s.warn(h.change(func() {
		if r.Running = ""; cut {
			return // it stays due
		}
		r.pass(due)
		if r.Failure = ""; err != nil {
			r.Failure = err.Error()
			reply.Kind, reply.Text = hermit.Failure, text+"\n\n"+r.Failure
		}
	}))
	if reply.Text != "" && !cut {
		s.warn(s.announce("", labelled(job.Name, reply)))
	}
}
