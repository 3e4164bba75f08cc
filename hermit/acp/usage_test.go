package acp_test

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestUsageComesInMidTurnAndSurvivesAnInterrupt(t *testing.T) {
	t.Parallel()
	eachProgram(t, func(t *testing.T, p program, h *acp.Host, model *acptest.Server, home string) {
		is := is.New(t)
		var s *trial
		var once sync.Once
		s = open(t, h, hermit.Spec{Dir: home, Role: hermit.FullAccess, Model: p.model, OnEvent: func(e hermit.Event) {
			if e.Usage.Input >= 50_000 {
				go once.Do(func() { _ = s.Session.(hermit.Interrupter).Interrupt(t.Context()) }) // the turn's error shows it
			}
		}})
		dear := hermittest.Step{Shell: "true", Usage: hermit.Usage{Input: 50_000, Output: 5}}
		stopped, err := s.try(dear, hermittest.Step{Hang: true})
		is.True(errors.Is(err, hermit.ErrInterrupted))
		is.Equal(stopped.Usage.Input+stopped.Usage.Output, int64(50_005))

		earlier := len(model.Requests())
		next := s.run(p.subagent, hermittest.Step{Text: "Done."})
		is.Equal(next.Usage.Input, 100*int64(len(model.Requests())-earlier))
		is.Equal(filepath.Base(next.Model), last(model).Model)
		is.Equal(next.ByModel, []hermit.ModelUsage{{Model: next.Model, Usage: next.Usage}})
	})
}
