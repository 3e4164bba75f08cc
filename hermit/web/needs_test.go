package web

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/status"
)

const editDiff = "--- a/x\n+++ b/x\n-old\n+<b>new</b>"

func askToEdit(ctx context.Context, c modelCall) (hermit.Result, error) {
	choice, err := c.Spec.Ask(ctx, hermit.Question{
		Text: "Allow Edit?\n\n" + editDiff, Permission: true, Tool: "Edit", Syntax: "diff", Options: []hermit.Option{{Label: "Allow"}, {Label: "Refuse"}},
	})
	return hermit.Result{Text: fmt.Sprint("chose ", choice.Options, choice.Text)}, err
}

func TestWhicheverOfPageAndChatAnswersFirstSettlesBoth(t *testing.T) {
	r := newAPIRig(t, "a")
	r.host.OnTurn = askToEdit
	r.start()
	feed := r.events("")
	random := rand.New(rand.NewPCG(18, 2))
	for round := range 12 {
		id := r.chat.Say("7", "edit")
		feed.await(eventChanged, "needs")
		n := r.need("approval")
		r.Equal([]string{n.Agent, n.Title, n.Code, n.Syntax}, []string{"a", "Allow Edit?", editDiff, "diff"})
		shown, err := r.chat.Wait(r.ctx, func(d hermittest.Delivery) bool { return d.To == id && len(d.Buttons) == 2 })
		r.NoErr(err)
		r.settle(http.StatusBadRequest, r.login, n, answer{Options: []int{0, 1}})

		// The chat refuses and the page allows: first one, then the other, then in a race.
		tap := func() string {
			return r.chat.Deliver(hermit.Message{From: hermit.Sender{ID: "7"}, Button: shown.Buttons[1].Data})
		}
		if round > 0 {
			tapped := tap()
			if round == 1 {
				_, err = r.chat.Answer(r.ctx, tapped)
				r.NoErr(err)
			}
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		}
		response := r.request(r.login, "POST /api/needs/"+n.ID, strings.NewReader(`{"options": [0]}`))
		response.Body.Close()
		want := map[int][]string{http.StatusOK: {"chose [0]", "Answered: Allow"}, http.StatusConflict: {"chose [1]", "Answered: Refuse"}}[response.StatusCode]
		r.True(want != nil && (round > 1 || (round == 0) == (response.StatusCode == http.StatusOK)))
		if round == 0 {
			late, _ := r.chat.Answer(r.ctx, tap())
			r.has(late.Text, "closed")
		}
		last, err := r.chat.Answer(r.ctx, id)
		r.NoErr(err)
		r.Equal(last.Text, want[0])
		_, err = r.chat.Wait(r.ctx, func(d hermittest.Delivery) bool {
			return d.Piece == shown.Piece && len(d.Edits) > 0 && strings.Contains(d.Edits[len(d.Edits)-1].Text, want[1])
		})
		r.NoErr(err)
		r.Equal(len(r.needs()), 0)
	}
	r.Equal(r.entry("a", journal.Choice, "Allow").Asker.Source, hermit.FromWeb)
}

func TestWordsOnThePageNeverAllow(t *testing.T) {
	r := newAPIRig(t, "a")
	r.host.OnTurn = askToEdit
	r.start()
	r.say("a", sendRequest{Text: "edit"})
	r.entry("a", journal.Question, "Allow Edit?")
	r.has(r.settle(http.StatusOK, r.login, r.need("approval"), answer{Text: "1"}), "Refused")
	r.Equal(r.entry("a", journal.End, "chose").Text, "chose []1")
}

func TestALostLoginIsOneNeedThatCanBeRetried(t *testing.T) {
	r := newAPIRig(t, "a")
	var signedIn atomic.Bool
	r.host.OnTurn = func(ctx context.Context, c modelCall) (hermit.Result, error) {
		if !signedIn.Load() {
			return hermit.Result{}, hermit.ErrSignedOut
		}
		return c.Play(ctx)
	}
	r.start()
	r.chat.Say("7", "hello")
	r.inChat("Sign in on the machine")
	needs := r.needs()
	r.Equal(len(needs), 1)
	r.Equal(needs[0].Kind, "login")
	signedIn.Store(true)
	r.settle(http.StatusOK, r.login, needs[0], answer{Options: []int{0}})
	r.inChat("echo: hello")
	r.until("nothing is needed", func() bool { return len(r.needs()) == 0 })
}

func TestOnlyTheOwnerAllowsMoreOfABudget(t *testing.T) {
	r := newAPIRig(t)
	r.add("a", "[budget]\ndaily_usd = 1\n")
	r.start()
	r.send(http.StatusOK, r.token, "a", sendRequest{Text: hermittest.Script(modelStep{Text: "dear", Usage: hermit.Usage{Input: 7, Cached: 2, Output: 3, Cost: 1.25}})})
	r.say("a", sendRequest{Text: "more"})
	n := r.need("budget")
	usage := fetched[usageReport](r, "/api/usage?days=2&agent=a")
	r.Equal(len(usage.Days), 2)
	r.True(slices.Contains(usage.Days, usage.Totals[0].Day) && usage.Totals[0].Cost == 1.25)
	r.Equal(usage.Budgets, []budgetLine{{Agent: "a", Period: "day", Unit: "usd", Limit: 1, Spent: 1.25, Reset: usage.Budgets[0].Reset}})
	r.has(r.call(http.StatusOK, r.token, "GET /metrics", ""),
		"hermit_cost_usd_total{agent=\"a\"} 1.25\n", "hermit_tokens_total{agent=\"a\",kind=\"input\"} 5\n", "hermit_queue_depth{agent=\"a\"} 1\n", "hermit_needs 1\n")

	r.has(r.settle(http.StatusConflict, r.token, n, answer{Options: []int{0}}), "only the owner")
	r.settle(http.StatusOK, r.login, n, answer{Options: []int{0}})
	r.entry("a", journal.End, "echo: more")
	r.settle(http.StatusConflict, r.login, n, answer{Options: []int{0}})
}

func TestWhatWasSetAsideIsRetriedOrDropped(t *testing.T) {
	killed := exec.Command(hermittest.Program(t, "sh"), "-c", "kill -9 $$").Run()
	r := newAPIRig(t, "a")
	var mended atomic.Bool
	r.host.OnTurn = func(ctx context.Context, c modelCall) (hermit.Result, error) {
		if !mended.Load() {
			return hermit.Result{}, killed
		}
		return c.Play(ctx)
	}
	r.start()
	first := r.send(http.StatusOK, r.token, "a", sendRequest{Text: "first"})
	r.Equal(first.State, failed)
	r.send(http.StatusOK, r.token, "a", sendRequest{Text: "second"})
	needs := r.needs()
	r.Equal(len(needs), 2) // and the status's line about them is no third
	r.Equal([]string{needs[0].Kind, needs[0].Code, needs[1].Code}, []string{"set-aside", "first", "second"})

	mended.Store(true)
	r.has(r.settle(http.StatusOK, r.login, needs[1], answer{Options: []int{1}}), "Dropped")
	r.settle(http.StatusOK, r.login, needs[0], answer{Options: []int{0}})
	r.settle(http.StatusConflict, r.login, needs[0], answer{Options: []int{0}})
	r.until("the receipt has the new answer", func() bool { return fetched[receipt](r, "/api/agents/a/messages/"+first.ID).State == answered })
	r.Equal(len(r.needs()), 0)
	r.Equal(len(r.host.Calls()), 3)
}

func TestProblemsAreNeedsForAsLongAsTheyLast(t *testing.T) {
	r := newAPIRig(t, "a").start()
	feed := r.events("")
	r.Equal(len(r.needs()), 0)
	r.NoErr(r.root.SetProblem("test/disk", "the disk is nearly full\n3% is left"))
	feed.await(eventChanged, "needs")
	r.write("a/cron/bad.md", "---\ncron: never\n---\nx")
	needs := r.needs()
	r.Equal(len(needs), 2)
	r.Equal([]string{needs[0].Title, needs[0].Code, needs[1].Title}, []string{"the disk is nearly full", "3% is left", "The task bad cannot run"})
	r.settle(http.StatusConflict, r.login, needs[0], answer{Options: []int{0}})
	r.NoErr(r.root.SetProblem("test/disk", ""))
	r.Equal(len(r.needs()), 1)
}

func TestAnAgentsLineFollowsItsTurn(t *testing.T) {
	r := newAPIRig(t, "a", "b").start()
	feed := r.events("?agent=b&tree=1")
	r.say("b", sendRequest{Text: hermittest.Script(modelStep{Text: "I **look**.", Shell: "sleep 600"})})
	r.Equal(decoded[journal.Delta](r, feed.await(eventDelta)).Offset, 0)
	r.True(len(decoded[entry](r, feed.await(eventEntry, `"kind":"text"`)).Tree) > 0)
	feed.await(eventAgent, `"name":"b"`, `"state":"running"`, "sleep 600")
	r.say("b", sendRequest{Text: "next", Queue: true})
	feed.await(eventAgent, `"queue":1`)
	agents := fetched[agentList](r, "/api/agents").Agents
	r.True(agents[0].State == status.Idle && agents[1].State == status.Running)

	r.has(r.act("/api/agents/b/stop"), "Stopped")
	feed.await(eventEntry, "echo: next")
	r.until("b rests", func() bool {
		line := fetched[agentLine](r, "/api/agents/b")
		return line.State == status.Idle && line.Tool == "" && line.Today.Output > 0
	})
	r.has(r.call(http.StatusOK, r.token, "GET /metrics", ""), "hermit_turns_total{agent=\"b\",outcome=\"stopped\"} 1\n",
		"hermit_turn_failures_total{agent=\"a\"} 0\n", "hermit_agents{state=\"idle\"} 2\n", "# TYPE hermit_turn_duration_seconds histogram\n")

	r.act("/api/pause")
	feed.await(eventChanged, "agents")
	r.True(fetched[agentList](r, "/api/agents").Paused)
	r.has(r.act("/api/agents/a/resume"), "whole fleet")
	r.call(http.StatusNotImplemented, r.login, "POST /api/agents/a/hibernate", "")

	r.add("c", "")
	r.act("/api/agents/c/pause") // which is new to the fleet
	feed.await(eventAgent, `"name":"c"`)
	r.NoErr(os.Remove(r.fleet.Path("c")))
	r.NoErr(os.RemoveAll(hermit.Agent{Root: r.root, Name: "c"}.Dir()))
	feed.await(eventRemoved, `"c"`)
}

func TestTasksAndJobsRunNow(t *testing.T) {
	r := newAPIRig(t, "a")
	r.write("a/cron/news.md", "---\ncron: 0 3 29 2 *\ntz: UTC\n---\nthe news")
	release := make(chan struct{})
	r.parts = []fleet.Part{fleet.PartFunc(func(_ context.Context, _ *fleet.Fleet, w *fleet.Wiring) error {
		w.Jobs = append(w.Jobs, fleet.Job{Name: "sweep", Cron: "0 3 29 2 *", Run: func(ctx context.Context) (string, error) {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return "swept", nil
		}})
		return nil
	})}
	r.start()
	r.say("a", sendRequest{Text: "/remind 2h oven"})
	r.until("all three are listed", func() bool { return len(fetched[taskList](r, "/api/schedule").Tasks) == 3 })
	run := func(body string) int {
		response := r.request(r.token, "POST /api/schedule/run", strings.NewReader(body))
		response.Body.Close()
		return response.StatusCode
	}
	r.until("the scheduler runs", func() bool { return run(`{"task": "sweep"}`) == http.StatusAccepted })
	r.Equal(run(`{"task": "sweep"}`), http.StatusConflict)
	close(release)
	r.inChat("swept")
	r.Equal(run(`{"task": "other"}`), http.StatusConflict)
	r.True(run(`{"agent": "a", "task": "news"}`) < http.StatusMultipleChoices)
	r.inChat("the news")
	for _, task := range fetched[taskList](r, "/api/schedule").Tasks {
		r.True(task.Next.After(time.Now()) && task.Last.IsZero() == (task.Reminder != ""))
	}
}
