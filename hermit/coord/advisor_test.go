package coord

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/answer"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestAdvisorsAreFreshAndGetOnlyAPacket(t *testing.T) {
	r := newRig(t, writes("a", `echo "plain words $DEPLOY_TOKEN" >a; echo hidden >src/.env`, `{"status":"done","summary":"trust me"}`))
	r.job.Plan.Tasks[0].Own, r.job.Plan.Consult, r.job.Advisor = []string{"a", "src"}, []string{"schema"}, sage
	r.models(func(kind string, c hermittest.Call) string {
		entries, err := os.ReadDir(c.Spec.Dir)
		r.True(err == nil && len(entries) == 0 && c.Spec.Resume == "" && c.Spec.Model == "sage" && c.Spec.Role == hermit.Reviewer)
		r.Equal(strings.Contains(c.Prompt.Text, "+plain words [redacted]"), kind == "evidence")
		r.True(!strings.Contains(c.Prompt.Text, "trust me") && !strings.Contains(c.Prompt.Text, "+hidden"))
		return agree(kind, c)
	})
	run := r.start(Accepted)
	r.Equal(len(run.Advice), 3)
	r.Equal(run.Advice[0].Gate+run.Advice[1].Gate+run.Advice[2].Gate, "riskplanevidence")
}

func TestNoAdvisorAcceptsWhatTheReceiptDoesNot(t *testing.T) {
	r := newRig(t, writes("a", "touch a", done))
	r.job.Advisor = sage
	r.models(agree)
	run := r.holds(Claim, "exited 1")
	r.Equal(len(run.Advice), 1)
	r.Equal(run.Advice[0].Gate, "blocker")
	r.True(strings.Contains(run.Report(), "To tell: print the path"))
	r.tripped(r.resume(run, "yes", Held), Claim, "exited 1")
}

func TestEachRubricIsCheckedAndRetriedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		gate  string
		spoil func(*Advice)
	}{
		"verdict must":      {"risk", func(a *Advice) { a.Verdict = "approved" }},
		"basis":             {"risk", func(a *Advice) { a.Basis = " " }},
		"unknowns":          {"risk", func(a *Advice) { a.Unknowns = nil }},
		"confidence must":   {"risk", func(a *Advice) { a.Confidence = "" }},
		"failure_scenario":  {"plan", func(a *Advice) { a.Scenario = "" }},
		"false_pass":        {"evidence", func(a *Advice) { a.FalsePass = "" }},
		"for each of the 1": {"evidence", func(a *Advice) { a.Criteria = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, good("a"))
			r.job.Plan.Consult, r.job.Advisor = []string{"security"}, sage
			sessions := map[string]bool{}
			r.models(func(kind string, call hermittest.Call) string {
				a, _ := answer.Form[assessment]{IgnoreUnknown: true}.Parse(agree(kind, call))
				given := a.advice()
				if kind == c.gate {
					sessions[call.Session] = true
					c.spoil(&given)
				}
				return asJSON(given)
			})
			r.holds(Malformed, name)
			r.Equal(len(sessions), 2)
		})
	}
	t.Run("hypotheses", func(t *testing.T) {
		r := newRig(t, writes("a", "true", "Well."))
		r.job.Advisor = sage
		r.models(func(string, hermittest.Call) string {
			a := advice("diagnosed")
			a.Hypotheses = []string{"the path", "the path"}
			return asJSON(a)
		})
		r.Equal(len(r.holds(Failure, "two different hypotheses").Advice), 0)
	})
	t.Run("floor", func(t *testing.T) {
		r := newRig(t)
		r.models(func(string, hermittest.Call) string { return `{"writers":3}` })
		r.holds(Malformed, "floor")
	})
}

func TestAnUnavailableAdvisorIsNeverReplaced(t *testing.T) {
	r := newRig(t, good("a"))
	r.job.Plan.Consult = []string{"release"}
	r.models(agree)
	r.host.OnOpen = func(spec hermit.Spec) error {
		if spec.Model == "gone" {
			return errors.New("no such model")
		}
		return nil
	}
	run := r.holds(Authority, "calls for an advisor")
	run, err := r.c.Resume(t.Context(), run.ID, Answer{Advisor: Model{Host: "scripted", Name: "gone"}})
	r.tripped(r.want(Held, run, err), Authority, "no such model")
	r.Equal(len(r.host.Calls()), 0)
	run, err = r.c.Resume(t.Context(), run.ID, Answer{Advisor: sage})
	r.want(Accepted, run, err)
}

func TestOnlyTheUserOverrulesAnAdvisor(t *testing.T) {
	r := newRig(t, good("a"))
	r.job.EvidenceAdvisor = sage
	r.models(func(string, hermittest.Call) string { return asJSON(advice("Blocking")) })
	run := r.holds(Authority, `"blocking"`)
	sh(t, run.task("a").Dir, "echo more >>a")
	r.resume(run, "yes", Held) // the yes was for the change as it was
	r.resume(run, "yes", Accepted)
}

func TestAChangeDuringTheReviewMakesTheReceiptStale(t *testing.T) {
	r := newRig(t, good("a"))
	r.job.Advisor = sage
	r.models(func(kind string, c hermittest.Call) string {
		sh(t, r.calls(hermit.Impl)[0].Spec.Dir, "echo more >>a")
		return agree(kind, c)
	})
	r.holds(Stale, "since the receipt")
}

func TestAModelsPlanIsRevisedOnce(t *testing.T) {
	r := newRig(t)
	r.job.Advisor = sage
	r.models(func(kind string, _ hermittest.Call) string {
		return map[string]string{
			"facts": `{"writers":1,"floor":"a file changes"}`, "planner": asJSON(Plan{Tasks: []Task{good("a"), good("b")}}), "plan": asJSON(advice("revise")),
		}[kind]
	})
	run := r.holds(Authority, `"revise"`)
	r.Equal(run.Route.Mode, Orchestrate) // the plan outweighs the facts
	planners := r.calls(hermit.Controller)
	r.Equal(len(planners), 2)
	r.True(strings.Contains(planners[1].Prompt.Text, "a race"))
}

func TestRedact(t *testing.T) {
	is := is.New(t)
	long := strings.Repeat("x1", 18)
	for _, text := range []string{
		"sk-" + long, "12345678:" + long, "Authorization: Bearer " + long, "postgres://me:" + long + "@db/x", "+API_KEY=" + long + "\n",
		`"password": "` + long + `"`, `token := "` + long + `"`, "-----BEGIN RSA PRIVATE KEY-----\n" + long,
	} {
		is.True(!strings.Contains(redact(text, nil), "x1"))
	}
	const code = "token := lexer.Next()\nif password == expected {\n"
	is.Equal(redact(code, []string{"PWD=lexer.Next", "TOKEN=if"}), code)
}
