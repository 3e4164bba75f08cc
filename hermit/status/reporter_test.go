package status_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// digests runs a Reporter for some minutes, and returns the minute and first line
// of each digest. A "!" marks one that notifies. refuse says when sending fails.
func (r root) digests(every time.Duration, minutes int, refuse func(minute int) bool) []string {
	start := time.Now()
	ctx, stop := context.WithTimeout(context.Background(), time.Duration(minutes)*time.Minute)
	defer stop()
	var sent []string
	send := func(mark string) func(string) error {
		return func(digest string) error {
			minute := int(time.Since(start).Minutes())
			if refuse != nil && refuse(minute) {
				return errors.New("refused")
			}
			first, _, _ := strings.Cut(strings.TrimPrefix(digest, "**Fleet** "), "\n\n")
			sent = append(sent, fmt.Sprint(minute, mark, " ", first))
			return nil
		}
	}
	r.NoErr(status.Reporter{Reader: r.Reader, Every: every, Send: send("!"), SendQuiet: send("")}.Run(ctx))
	return sent
}

// turn has the agent in a silent turn between two minutes.
func (r root) turn(from, to time.Duration, tools int) {
	r.alive("a", hermit.Status{Activity: hermit.Idle})
	time.AfterFunc(from*time.Minute, func() {
		r.alive("a", hermit.Status{Activity: hermit.Running, LastPrompt: ago(0), Tools: tools})
	})
	time.AfterFunc(to*time.Minute, func() { r.alive("a", hermit.Status{Activity: hermit.Idle}) })
}

func TestAHealthyDayHasNoDigest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoot(t)
		r.turn(8, 12, 0)
		r.turn(42, 71, 1)
		r.Equal(r.digests(0, 24*60, nil), nil)
	})
}

func TestTroubleNotifiesAndRecoveryIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoot(t)
		r.turn(42, 175, 0)
		r.Equal(r.digests(0, 300, nil), []string{"50! 🟥 1", "60! 🆘 1", "180 ✅ a is no longer stuck"})
	})
}

func TestRoutineDigests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoot(t)
		r.turn(42, 75, 0)
		r.Equal(r.digests(30*time.Minute, 125, nil),
			[]string{"10 🟢 1", "40 🟢 1", "50! 🟥 1", "60! 🆘 1", "70 🆘 1", "80 ✅ a is no longer stuck", "110 🟢 1"})
		r.Equal(r.digests(25*time.Minute, 65, nil), []string{"10 🟢 1", "35 🟢 1", "60 🟢 1"})
		r.Equal(r.digests(2*time.Minute, 5, nil), []string{"2 🟢 1", "4 🟢 1"})
	})
}

func TestAnUndeliveredAlarmIsSentLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoot(t)
		r.alive("a", hermit.Status{Activity: hermit.Idle})
		r.NoErr(r.Config.Root.SetProblem("bot", "the bot is refused"))
		r.Equal(r.digests(0, 100, func(minute int) bool { return minute < 25 }), []string{"30! 🟢 1"})
	})
}

func TestEachKindOfConcernIsToldOnce(t *testing.T) {
	for want, add := range map[string]func(*status.Report){
		"10!|40 ✅ Solved: the bot is refused": func(r *status.Report) { r.Problems = []string{"🟥 the bot is refused"} },
		"10!|40 ✅ Solved for a: no plugin":    func(r *status.Report) { r.Agents[0].Trouble = "no plugin" },
		"10|40 ✅ a is no longer down":         func(r *status.Report) { r.Agents[0].State = status.Down },
		"10|40 ✅ a is no longer waiting": func(r *status.Report) {
			r.Agents[0].State, r.Agents[0].Mode = status.Waiting, fleet.Pane
		},
		"10!|40 ✅ a/t no longer fails": func(r *status.Report) {
			r.Tasks = []schedule.Entry{{Agent: "a", Name: "t", Failure: "at " + time.Now().String()}}
		},
		"10!|40 ✅ t is no longer late": func(r *status.Report) { r.Tasks = []schedule.Entry{{Name: "t", Late: true}} },
	} {
		synctest.Test(t, func(t *testing.T) {
			r, start := newRoot(t), time.Now()
			r.alive("a", hermit.Status{Activity: hermit.Idle})
			r.Check = func(_ context.Context, _ []fleet.Member, report *status.Report) {
				if time.Since(start) < 35*time.Minute {
					add(report)
				}
			}
			sent := r.digests(0, 95, nil)
			r.Equal(len(sent), 2)
			r.Equal(strings.Fields(sent[0])[0]+"|"+sent[1], want)
		})
	}
}
