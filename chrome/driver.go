package chrome

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
)

// A Page says where the current tab is after an action.
type Page struct {
	Tab
	// Status is the HTTP status, if the action loaded a document.
	Status int `json:"status,omitempty"`
	// Busy says that the page had not settled when the wait for it ended.
	Busy bool `json:"busy,omitempty"`
	// Downloads has the paths of the files that arrived since the last action.
	Downloads []string `json:"downloads,omitempty"`
	// Downloading has the names of those that are still on their way.
	Downloading []string `json:"downloading,omitempty"`
}

// A driver is one call's connection to the browser.
type driver struct {
	home    home
	browser session
	memory  *memory
	// tab is nil until the call needs one.
	tab *attachment
	// popup is the last tab that tab has opened.
	popup     target.ID
	downloads downloads
}

// drive runs use with a new connection, after any other call on this browser.
func (b *Browser) drive(ctx context.Context, use func(*driver) error) error {
	endpoint, err := b.Endpoint(ctx)
	if err != nil {
		return err
	}
	h := findHome(b.Agent)
	unlock, err := lock(ctx, h.private("tabs.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	m, err := h.recall(endpoint.URL)
	if err != nil {
		return err
	}
	c, err := dial(ctx, endpoint.URL)
	if err != nil {
		return fmt.Errorf("connect to the Chrome of %s: %w", b.Agent.Name, err)
	}
	d := &driver{home: h, browser: session{conn: c}, memory: m, downloads: downloads{home: h, running: map[string]bool{}}}
	c.onEvent, c.blocked = d.hear, d.blocked
	if _, err = d.listTabs(ctx); err == nil {
		err = use(d)
	}
	saveErr := h.remember(d.memory)
	if d.tab != nil && d.tab.dialog != nil {
		return errors.Join(d.hold(context.WithoutCancel(ctx)), saveErr)
	}
	c.close()
	return errors.Join(err, saveErr)
}

// look is drive for a call that reads the current tab.
func (b *Browser) look(ctx context.Context, read func(*driver) error) error {
	return b.drive(ctx, func(d *driver) error {
		if err := d.enter(ctx); err != nil {
			return err
		}
		return read(d)
	})
}

// act is drive for a call that changes the current tab, and then waits for it.
func (b *Browser) act(ctx context.Context, action func(*driver) error) (p Page, err error) {
	err = b.look(ctx, func(d *driver) error {
		if err := d.downloads.allow(ctx, d.browser); err != nil {
			return err
		}
		if err := action(d); err != nil && !d.tab.closed() {
			return err
		}
		p, err = d.finish(ctx)
		return err
	})
	return p, err
}

func (d *driver) hear(m *cdproto.Message) {
	if m.SessionID == "" {
		d.downloads.hear(m, d.memory)
	}
	if d.tab == nil {
		return
	}
	d.tab.hear(m)
	on(m, target.TargetCreated, func(e target.EventTargetCreated) {
		if t := e.TargetInfo; isTab(t) && t.OpenerID == d.tab.id && d.memory.Tabs[t.TargetID] == 0 {
			d.popup = t.TargetID
		}
	})
}

func (d *driver) blocked(id target.SessionID) error {
	if id == "" || d.tab == nil {
		return nil
	}
	return d.tab.blocked(id)
}

func isTab(t *target.Info) bool { return t != nil && t.Type == "page" && t.Subtype == "" }

// listTabs returns the open tabs, of which there is at least one, and brings
// the memory up to date with them.
func (d *driver) listTabs(ctx context.Context) ([]*target.Info, error) {
	// A Chrome that has just started answers before it has its first tab.
	for patience := time.Now().Add(10 * time.Second); ; {
		all, err := ask(ctx, d.browser, target.GetTargets, target.GetTargetsParams{})
		if err != nil {
			return nil, err
		}
		tabs := slices.DeleteFunc(all.TargetInfos, func(t *target.Info) bool {
			return !isTab(t) || d.tab != nil && d.tab.closed() && t.TargetID == d.tab.id
		})
		if len(tabs) > 0 {
			d.memory.update(tabs)
			return tabs, nil
		}
		if time.Now().Before(patience) {
			err = d.browser.conn.pause(ctx, pollEvery)
		} else {
			err = d.newTab(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (d *driver) newTab(ctx context.Context) error {
	made, err := ask(ctx, d.browser, target.CreateTarget, target.CreateTargetParams{URL: "about:blank"})
	if err == nil {
		d.memory.switchTo(made.TargetID)
	}
	return err
}

// attach joins the current tab, and does not wait for its page to answer.
func (d *driver) attach(ctx context.Context) error {
	id := d.memory.Current
	if held := d.home.dialog(id); held.Holder.Alive() {
		return &held.DialogError
	}
	send(d.browser, target.SetDiscoverTargets, target.SetDiscoverTargetsParams{Discover: true})
	joined, err := ask(ctx, d.browser, target.AttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)})
	if err != nil {
		return err
	}
	if d.tab != nil {
		send(d.browser, target.DetachFromTarget, target.DetachFromTargetParams{SessionID: d.tab.main.id})
	}
	d.tab = newAttachment(id, session{d.browser.conn, joined.SessionID})
	return nil
}

// enter joins the current tab, and makes sure that its page answers and is in front.
func (d *driver) enter(ctx context.Context) error {
	if err := d.attach(ctx); err != nil {
		return err
	}
	// Chrome does not tell a new connection of a dialog. The page is just silent.
	prompt, cancel := context.WithTimeoutCause(ctx, silenceLimit, ErrSilent)
	defer cancel()
	state, err := probe(prompt, d.tab.main, true)
	if err != nil && !refused(err) {
		return err
	}
	if state.Hidden { // where timers and input are slowed down
		return tell(ctx, d.browser, target.ActivateTarget, target.ActivateTargetParams{TargetID: d.tab.id})
	}
	return nil
}

// finish waits for the page to settle, follows it to a tab that it has opened or
// back from one that has closed, and says where that led.
func (d *driver) finish(ctx context.Context) (p Page, err error) {
	for {
		p, err = d.tab.settle(ctx)
		if err != nil && !d.tab.closed() {
			return p, err
		}
		if d.popup == "" && !d.tab.closed() {
			break
		}
		if _, err := d.listTabs(ctx); err != nil {
			return p, err
		}
		if d.memory.Tabs[d.popup] != 0 {
			d.memory.switchTo(d.popup)
		}
		d.popup = ""
		if err := d.attach(ctx); err != nil && !refused(err) { // a download's tab closes at once
			return p, err
		}
	}
	if d.tab.download { // which Chrome announces a little later
		if err := d.browser.conn.until(ctx, time.After(requestLimit), func() bool { return d.downloads.begun }); err != nil {
			return p, err
		}
	}
	d.memory.Current = d.tab.id
	p.Number, p.Current = d.memory.number(d.tab.id), true
	if p.Downloads, err = d.downloads.collect(ctx, d.browser.conn, d.memory); err != nil {
		return p, err
	}
	p.Downloading = slices.Sorted(maps.Values(d.memory.Downloads))
	return p, errors.Join(d.tab.loadErr, d.downloads.takeFailure())
}

// A frame is a document in the current tab, and the session that reaches it.
type frame struct {
	*cdp.Frame
	session session
}
