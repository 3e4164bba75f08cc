package chrome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/hermitkit/hermitkit/hermit/screen"
)

const (
	frameEvery = 80 * time.Millisecond
	// followEvery is how often a view looks at which tab the agent is on.
	followEvery = 500 * time.Millisecond
	// unseenAfter is how long a tab may be silent before a view offers to dismiss its dialog.
	unseenAfter = 3 * time.Second
	jpegQuality = 70
)

// Watch implements screen.Screen. It shows the current tab, and follows when that
// changes or opens another. It takes no lock, so the agent can drive meanwhile,
// and the tab that a viewer chooses does not become the current one.
func (b *Browser) Watch(ctx context.Context, viewer screen.Viewer) error {
	find := b.Endpoint
	if viewer.Start {
		find = b.Start
	}
	endpoint, err := find(ctx)
	if errors.Is(err, ErrNotRunning) {
		return screen.ErrOff
	}
	if err != nil {
		return err
	}
	c, err := dial(ctx, endpoint.URL)
	if err != nil {
		return fmt.Errorf("connect to the Chrome of %s: %w", b.Agent.Name, err)
	}
	defer c.close() // which ends the screencast, and any change of size
	v := &view{home: findHome(b.Agent), url: endpoint.URL, browser: session{conn: c}}
	c.onEvent, c.blocked = v.hear, v.blocked
	if err := v.run(ctx, viewer); ctx.Err() == nil {
		return err
	}
	return nil
}

// A view is one viewer's connection to the browser.
type view struct {
	home    home
	url     string
	browser session

	// tab is the session of the tab that is shown, and has no id while none is.
	tab   session
	shown target.ID
	// wanted is the tab to show next, and agents the one that the agent was last on.
	wanted, agents target.ID
	// earlier are the tabs that were shown before, to go back to when one closes.
	earlier []target.ID
	hands   hands
	// greeting is the number of the first request to the tab, until that is answered.
	greeting int64
	entered  time.Time

	frame   screen.Frame
	changed bool
}

func (v *view) run(ctx context.Context, viewer screen.Viewer) error {
	c := v.browser.conn
	send(v.browser, target.SetDiscoverTargets, target.SetDiscoverTargetsParams{Discover: true})
	paint, follow := time.NewTicker(frameEvery), time.NewTicker(followEvery)
	defer paint.Stop()
	defer follow.Stop()
	err := v.follow(ctx)
	for err == nil {
		v.heedSilence()
		clear(c.replies) // no one waits for those of inputs
		select {
		case <-ctx.Done():
			return nil
		case m, ok := <-c.inbox:
			if !ok {
				return screen.ErrOff
			}
			if m.ID != 0 {
				c.replies[m.ID] = m
			}
			v.hear(m)
		case in := <-viewer.Inputs:
			if trouble := v.apply(ctx, in); trouble != nil {
				v.frame.Trouble = trouble.Error()
				v.changed = true
			}
		case <-follow.C:
			err = v.follow(ctx)
		case <-paint.C:
			err = v.paint(viewer.Show)
		}
	}
	if errors.Is(err, errLost) {
		return screen.ErrOff
	}
	return err
}

// heedSilence shows a tab that has never answered as one with a dialog. Chrome
// tells only those of a dialog who were there when it opened.
func (v *view) heedSilence() {
	if v.browser.conn.replies[v.greeting] != nil {
		v.greeting = 0
	}
	switch {
	case v.greeting == 0 && v.unseenDialog():
		v.frame.Dialog = nil
		v.changed = true
	case v.greeting != 0 && v.frame.Dialog == nil && time.Since(v.entered) > unseenAfter:
		v.frame.Dialog = &screen.Dialog{Unseen: true}
		v.changed = true
	}
}

func (v *view) unseenDialog() bool { return v.frame.Dialog != nil && v.frame.Dialog.Unseen }

func (v *view) paint(show func(screen.Frame) error) error {
	if !v.changed {
		return nil
	}
	frame := v.frame
	v.frame.JPEG = nil
	v.frame.Trouble = ""
	v.changed = false
	return show(frame)
}

func (v *view) hear(m *cdproto.Message) {
	on(m, target.TargetCreated, func(e target.EventTargetCreated) {
		// Such as the window in which a site has its users log in elsewhere.
		known := slices.ContainsFunc(v.frame.Tabs, func(t screen.Tab) bool { return t.ID == string(e.TargetInfo.TargetID) })
		if t := e.TargetInfo; isTab(t) && !known && v.shown != "" && t.OpenerID == v.shown {
			v.wanted = t.TargetID
		}
	})
	on(m, target.DetachedFromTarget, func(e target.EventDetachedFromTarget) {
		if e.SessionID == v.tab.id {
			v.leave()
		}
	})
	if m.SessionID == "" || m.SessionID != v.tab.id {
		return
	}
	on(m, page.ScreencastFrame, func(e page.EventScreencastFrame) {
		// At once: Chrome drops what it draws meanwhile, which may be the last change.
		send(v.tab, page.ScreencastFrameAck, page.ScreencastFrameAckParams{SessionID: e.SessionID})
		v.frame.JPEG = e.Data
		v.frame.Width, v.frame.Height = e.Metadata.DeviceWidth, e.Metadata.DeviceHeight
		v.changed = true
	})
	on(m, page.JavascriptDialogOpening, func(e page.EventJavascriptDialogOpening) {
		v.frame.Dialog = &screen.Dialog{Message: e.Message, Prompt: e.Type == page.DialogTypePrompt, Default: e.DefaultPrompt}
		v.changed = true
	})
	on(m, page.JavascriptDialogClosed, func(page.EventJavascriptDialogClosed) {
		v.frame.Dialog = nil
		v.changed = true
	})
}

func (v *view) blocked(id target.SessionID) error {
	if id != "" && id != v.tab.id {
		return errDetached
	}
	return nil
}

// follow lists the tabs, and moves to the one that should be shown.
func (v *view) follow(ctx context.Context) error {
	all, err := ask(ctx, v.browser, target.GetTargets, target.GetTargetsParams{})
	if err != nil {
		return err
	}
	open := slices.DeleteFunc(all.TargetInfos, func(t *target.Info) bool { return !isTab(t) })
	if m, err := v.home.recall(v.url); err == nil && m.Current != v.agents {
		v.agents, v.wanted = m.Current, m.Current
	}
	if next := v.choose(open); next != v.shown {
		if err := v.enter(ctx, next); err != nil && !refused(err) { // it may have closed just now
			return err
		}
	}
	v.list(open)
	return nil
}

func (v *view) choose(open []*target.Info) target.ID {
	isClosed := func(id target.ID) bool {
		return !slices.ContainsFunc(open, func(t *target.Info) bool { return t.TargetID == id })
	}
	v.earlier = slices.DeleteFunc(v.earlier, isClosed)
	for _, id := range slices.Concat([]target.ID{v.wanted, v.shown}, v.earlier) {
		if !isClosed(id) {
			return id
		}
	}
	if len(open) == 0 {
		return v.shown
	}
	return open[0].TargetID
}

// list keeps each tab in its place, since Chrome's order changes with their use.
func (v *view) list(open []*target.Info) {
	place := func(id string) uint {
		return uint(slices.IndexFunc(v.frame.Tabs, func(t screen.Tab) bool { return t.ID == id })) // new ones go last
	}
	tabs := make([]screen.Tab, len(open))
	for i, t := range open {
		tabs[i] = screen.Tab{ID: string(t.TargetID), Title: t.Title, URL: t.URL, Shown: t.TargetID == v.shown}
	}
	slices.SortStableFunc(tabs, func(a, b screen.Tab) int { return cmp.Compare(place(a.ID), place(b.ID)) })
	if !slices.Equal(tabs, v.frame.Tabs) {
		v.frame.Tabs = tabs
		v.changed = true
	}
}

func (v *view) enter(ctx context.Context, id target.ID) error {
	joined, err := ask(ctx, v.browser, target.AttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)})
	if err != nil {
		return err
	}
	if v.tab.id != "" {
		send(v.browser, target.DetachFromTarget, target.DetachFromTargetParams{SessionID: v.tab.id})
		v.earlier = slices.Insert(slices.DeleteFunc(v.earlier, func(e target.ID) bool { return e == v.shown }), 0, v.shown)
		v.leave()
	}
	v.tab = session{v.browser.conn, joined.SessionID}
	v.shown = id
	send(v.browser, target.ActivateTarget, target.ActivateTargetParams{TargetID: id}) // a tab behind another draws nothing
	v.greeting = send(v.tab, page.Enable, page.EnableParams{}).number
	v.entered = time.Now()
	v.hands.fit(v.tab)
	send(v.tab, page.StartScreencast, page.StartScreencastParams{Format: page.StartScreencastFormatJpeg, Quality: new(int64(jpegQuality))})
	return nil
}

func (v *view) leave() {
	v.tab.id, v.shown = "", ""
	v.greeting = 0
	v.frame.Dialog = nil
}

func (v *view) apply(ctx context.Context, in screen.Input) error {
	switch {
	case in.Kind == screen.Switch:
		v.wanted = target.ID(in.Text)
		return v.follow(ctx)
	case in.Kind == screen.Fit:
		v.hands.size(in.X, in.Y)
		v.hands.fit(v.tab)
		return nil
	case v.tab.id == "":
		return errDetached
	case in.Kind == screen.Dismiss && v.unseenDialog():
		ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, ErrSilent)
		defer cancel()
		return closeUnseen(ctx, v.tab)
	}
	return v.hands.apply(ctx, v.tab, in)
}
