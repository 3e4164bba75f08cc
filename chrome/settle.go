package chrome

import (
	"context"
	_ "embed" // for the scripts
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
)

const (
	// quietFor is how long nothing may happen for a page to count as settled.
	quietFor  = 40 * time.Millisecond
	pollEvery = 10 * time.Millisecond
	// settleLimit ends the wait for a page that never rests.
	settleLimit = 10 * time.Second
	// requestLimit ends the wait for one request, which may be a long poll.
	requestLimit = 5 * time.Second
	// bodyLimit ends the wait for more of a body, which may be a stream.
	bodyLimit = 500 * time.Millisecond
)

//go:embed probe.js
var probeScript string

func probeCall(begin bool) string { return fmt.Sprintf("%s(%t)", probeScript, begin) }

// A pageState is what probe.js reports.
type pageState struct {
	Working, Hidden bool
	Idle            float64 // milliseconds
	Title, URL      string
}

func probe(ctx context.Context, s session, begin bool) (state pageState, err error) {
	r, err := ask(ctx, s, runtime.Evaluate, runtime.EvaluateParams{Expression: probeCall(begin), ReturnByValue: new(true), Silent: new(true)})
	if err != nil {
		return state, err
	}
	if r.ExceptionDetails != nil { // a page that broke the script is judged by its requests
		return pageState{Idle: float64(quietFor.Milliseconds())}, nil
	}
	err = json.Unmarshal(r.Result.Value, &state)
	return state, err
}

// An activity is the loads and requests that a tab has begun and not ended.
type activity struct {
	// work is keyed by the id of a frame or of a request.
	work map[string]work
	// last is when any began or ended, and arrived when the top frame got its document.
	last, arrived time.Time
	sawLoad       bool
}

type work struct {
	frame  cdp.FrameID
	loader cdp.LoaderID // of a request
	until  time.Time    // when it is no longer waited for
}

func newActivity() activity { return activity{work: map[string]work{}} }

func (a *activity) begin(id string, w work, limit time.Duration) {
	a.last = time.Now()
	w.until = a.last.Add(limit)
	a.work[id] = w
}

func (a *activity) extend(id network.RequestID) {
	if w, ok := a.work[string(id)]; ok {
		a.begin(string(id), w, bodyLimit)
	}
}

func (a *activity) end(id string) {
	if _, ok := a.work[id]; ok {
		delete(a.work, id)
		a.last = time.Now()
	}
}

// expect notes that a frame is about to load something.
func (a *activity) expect(frame cdp.FrameID) {
	if _, loading := a.work[string(frame)]; !loading {
		a.begin(string(frame), work{frame: frame}, time.Second)
	}
}

func (a *activity) hear(m *cdproto.Message, top cdp.FrameID) {
	on(m, page.FrameRequestedNavigation, func(e page.EventFrameRequestedNavigation) {
		if e.Disposition == page.ClientNavigationDispositionCurrentTab {
			a.expect(e.FrameID)
		}
	})
	on(m, page.FrameStartedLoading, func(e page.EventFrameStartedLoading) {
		a.sawLoad = true
		a.begin(string(e.FrameID), work{frame: e.FrameID}, settleLimit)
	})
	on(m, page.FrameStoppedLoading, func(e page.EventFrameStoppedLoading) { a.end(string(e.FrameID)) })
	on(m, page.FrameDetached, func(e page.EventFrameDetached) {
		a.last = time.Now()
		maps.DeleteFunc(a.work, func(_ string, w work) bool { return w.frame == e.FrameID })
	})
	on(m, page.FrameNavigated, func(e page.EventFrameNavigated) {
		a.last = time.Now()
		if e.Frame.ID == top {
			a.arrived = a.last
		}
		// What the old document began may never be reported to end.
		maps.DeleteFunc(a.work, func(_ string, w work) bool {
			if w.frame != e.Frame.ID {
				return e.Frame.ID == top
			}
			return w.loader != "" && w.loader != e.Frame.LoaderID
		})
	})
	on(m, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) {
		switch e.Type {
		case network.ResourceTypeXHR, network.ResourceTypeFetch, network.ResourceTypeScript, network.ResourceTypeStylesheet:
			if e.LoaderID != "" { // a worker's ends in the worker
				a.begin(string(e.RequestID), work{frame: e.FrameID, loader: e.LoaderID}, requestLimit)
			}
		}
	})
	on(m, network.ResponseReceived, func(e network.EventResponseReceived) { a.extend(e.RequestID) })
	on(m, network.DataReceived, func(e network.EventDataReceived) { a.extend(e.RequestID) })
	on(m, network.LoadingFinished, func(e network.EventLoadingFinished) { a.end(string(e.RequestID)) })
	on(m, network.LoadingFailed, func(e network.EventLoadingFailed) { a.end(string(e.RequestID)) })
}

func (a *activity) quiet() bool {
	for _, w := range a.work {
		if time.Now().Before(w.until) {
			return false
		}
	}
	return time.Since(a.last) >= quietFor
}

// settle waits until the tab has no load, request or short timer left, and its
// documents have stopped changing.
func (a *attachment) settle(ctx context.Context) (p Page, err error) {
	began := time.Now()
	a.activity.last = began
	for {
		// Events from before the answer to this are heard before quiet is trusted.
		wasQuiet := a.activity.quiet()
		state, atRest, err := a.probeAll(ctx)
		if err != nil {
			return p, err
		}
		p.Title, p.URL, p.Status = state.Title, state.URL, a.status
		if wasQuiet && atRest && a.activity.quiet() {
			p.Busy = len(a.activity.work) > 0
			break
		}
		if time.Since(began) > settleLimit && time.Since(a.activity.arrived) > settleLimit || time.Since(began) > 3*settleLimit {
			p.Busy = true
			break
		}
		if err := a.main.conn.pause(ctx, pollEvery); err != nil {
			return p, err
		}
	}
	if p.URL == "" || strings.HasPrefix(p.URL, "chrome-error:") {
		info, err := ask(ctx, session{conn: a.main.conn}, target.GetTargetInfo, target.GetTargetInfoParams{TargetID: a.id})
		if err != nil {
			return p, err
		}
		p.URL = info.TargetInfo.URL
	}
	return p, nil
}

// probeAll returns the top frame's state, and whether every watched frame is at
// rest. While the top frame awaits a new document, Chrome holds the answer back.
func (a *attachment) probeAll(ctx context.Context) (top pageState, atRest bool, err error) {
	resting := func(s pageState) bool { return !s.Working && s.Idle >= float64(quietFor.Milliseconds()) }
	top, err = probe(ctx, a.main, false)
	if err != nil && (!refused(err) || a.closed()) {
		return top, false, err
	}
	atRest = resting(top)
	for _, id := range slices.Collect(maps.Keys(a.watched)) {
		if !a.watched[id] {
			continue
		}
		s := session{a.main.conn, id}
		err := a.within(ctx, s, func(ctx context.Context) error {
			state, err := probe(ctx, s, false)
			a.watched[id] = a.has(id) && ctx.Err() == nil
			atRest = atRest && resting(state)
			return err
		})
		if err != nil {
			return top, false, err
		}
	}
	return top, atRest, nil
}
