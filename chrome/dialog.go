package chrome

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/hermitkit/hermitkit/hermit"
)

// silenceLimit is how long a page has to give its first answer.
const silenceLimit = 8 * time.Second

// ErrSilent means that the current tab does not answer. That is all that Chrome
// shows of a dialog that opened between two calls. [Browser.Dismiss] closes one.
var ErrSilent = errors.New("the tab does not answer: a dialog is open, or the page is hung or still loading")

// A DialogError means that the current tab shows a dialog, and does nothing else
// until [Browser.Accept] or [Browser.Dismiss] is called, from any process.
//
// Chrome takes the answer only from the connection that saw the dialog open. So
// the process whose call met it keeps that connection until the dialog closes.
// If that process ends first, the dialog can only be dismissed.
type DialogError struct {
	// Kind is alert, confirm, prompt or beforeunload.
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// Default is the text that a prompt offers.
	Default string `json:"default,omitempty"`

	released <-chan struct{}
}

func (e *DialogError) Error() string {
	return fmt.Sprintf("a dialog is open: %s %.1000q", e.Kind, cmp.Or(e.Message, "(no text)"))
}

// Wait returns once this call's connection is no longer needed for the dialog.
// A program that would otherwise exit calls it to keep the dialog answerable.
func (e *DialogError) Wait() {
	if e.released != nil {
		<-e.released
	}
}

// The holder of a dialog and whoever answers it talk through three files.
type (
	heldDialog struct {
		DialogError
		Holder hermit.Process `json:"holder"`
	}
	answer struct {
		Accept   bool      `json:"accept"`
		Text     string    `json:"text"`
		Deadline time.Time `json:"deadline"`
	}
	outcome struct {
		Page  Page         `json:"page"`
		Next  *DialogError `json:"next"`
		Error string       `json:"error"`
	}
)

func (h home) dialogFile(tab target.ID, kind string) string {
	return h.private("dialog-" + string(tab) + "." + kind)
}

func (h home) dialog(tab target.ID) (held heldDialog) {
	held, _ = readJSON[heldDialog](h.dialogFile(tab, "held"))
	return held
}

func readJSON[T any](path string) (value T, ok bool) {
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &value) == nil
	return value, ok
}

func takeJSON[T any](path string) (T, bool) {
	value, ok := readJSON[T](path)
	return value, ok && os.Remove(path) == nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return hermit.WriteFile(path, data)
}

// Accept presses OK in the current tab's dialog. A prompt gets text or, if that
// is empty, keeps what it offered.
func (b *Browser) Accept(ctx context.Context, text string) (Page, error) {
	return b.answer(ctx, answer{Accept: true, Text: text})
}

// Dismiss presses Cancel in the current tab's dialog.
func (b *Browser) Dismiss(ctx context.Context) (Page, error) { return b.answer(ctx, answer{}) }

func (b *Browser) answer(ctx context.Context, a answer) (p Page, err error) {
	err = b.drive(ctx, func(d *driver) error {
		if held := d.home.dialog(d.memory.Current); held.Holder.Alive() {
			p, err = d.relay(ctx, held.Holder, a)
			return err
		}
		switch err := d.enter(ctx); {
		case err == nil:
			return errors.New("no dialog is open")
		case !errors.Is(err, ErrSilent):
			return err
		case a.Accept:
			return errors.New("a dialog that opened between two calls can only be dismissed")
		}
		p, err = d.dismissUnseen(ctx)
		return err
	})
	return p, err
}

// relay has the dialog's holder give the answer, under the caller's lock.
func (d *driver) relay(ctx context.Context, holder hermit.Process, a answer) (Page, error) {
	h, tab := d.home, d.memory.Current
	a.Deadline, _ = ctx.Deadline()
	_ = os.Remove(h.dialogFile(tab, "outcome")) // of an answer that was not waited for
	if err := errors.Join(h.remember(d.memory), writeJSON(h.dialogFile(tab, "answer"), a)); err != nil {
		return Page{}, err
	}
	defer os.Remove(h.dialogFile(tab, "answer"))
	for {
		// A holder takes the answer before it lets go of the dialog, unless that closed by itself.
		ignored := missing(h.dialogFile(tab, "held")) && !missing(h.dialogFile(tab, "answer"))
		held := holder.Alive() && !ignored
		if o, ok := takeJSON[outcome](h.dialogFile(tab, "outcome")); ok {
			m, err := h.recall(d.memory.Browser)
			if err != nil {
				return o.Page, err
			}
			d.memory = m
			if o.Next != nil {
				return o.Page, o.Next
			} else if o.Error != "" {
				return o.Page, errors.New(o.Error)
			}
			return o.Page, nil
		}
		if !held {
			return Page{}, errors.New("the dialog was lost before it had the answer")
		}
		if err := d.browser.conn.pause(ctx, pollEvery); err != nil {
			return Page{}, err
		}
	}
}

// hold returns the error for the open dialog, and gives the connection to a
// goroutine that waits for the answer.
func (d *driver) hold(ctx context.Context) error {
	open := *d.tab.dialog
	if err := d.announce(); err != nil {
		d.browser.conn.close()
		return errors.Join(&open, err)
	}
	released := make(chan struct{})
	open.released = released
	go func() {
		defer close(released)
		defer d.browser.conn.close()
		for d.tab.dialog != nil {
			if d.serve(ctx) != nil {
				_ = os.Remove(d.home.dialogFile(d.tab.id, "held"))
				return
			}
		}
	}()
	return &open
}

func (d *driver) announce() error {
	self, err := hermit.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return writeJSON(d.home.dialogFile(d.tab.id, "held"), heldDialog{*d.tab.dialog, self})
}

// serve holds one dialog until it is answered, closed by hand, or gone with its tab.
func (d *driver) serve(ctx context.Context) error {
	tab := d.tab.id
	for shown := d.tab.dialog; d.tab.dialog == shown; {
		if a, ok := takeJSON[answer](d.home.dialogFile(tab, "answer")); ok {
			return d.respond(ctx, a)
		}
		if err := d.browser.conn.pause(ctx, 3*pollEvery); err != nil {
			return err
		}
	}
	if d.tab.dialog != nil {
		return d.announce()
	}
	return os.Remove(d.home.dialogFile(tab, "held"))
}

// respond gives the answer, and reports what came of it.
func (d *driver) respond(ctx context.Context, a answer) error {
	h, tab := d.home, d.tab.id
	if !a.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, a.Deadline)
		defer cancel()
	}
	var o outcome
	var err error
	if o.Page, err = d.give(ctx, a); err != nil {
		o.Error = err.Error()
	}
	o.Next = d.tab.dialog
	var announceErr error
	if o.Next != nil {
		announceErr = d.announce()
	}
	if o.Next == nil || d.tab.id != tab {
		_ = os.Remove(h.dialogFile(tab, "held"))
	}
	return errors.Join(announceErr, writeJSON(h.dialogFile(tab, "outcome"), o))
}

func (d *driver) give(ctx context.Context, a answer) (Page, error) {
	m, err := d.home.recall(d.memory.Browser)
	if err != nil {
		return Page{}, err
	}
	d.memory = m
	if err := d.downloads.allow(ctx, d.browser); err != nil || d.tab.dialog == nil {
		return Page{}, cmp.Or(err, errors.New("no dialog is open"))
	}
	text := cmp.Or(a.Text, d.tab.dialog.Default)
	d.tab.dialog = nil
	if err := tell(ctx, d.tab.main, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: a.Accept, PromptText: text}); err != nil {
		return Page{}, err
	}
	p, err := d.finish(ctx)
	return p, errors.Join(err, d.home.remember(d.memory))
}

func (d *driver) dismissUnseen(ctx context.Context) (Page, error) {
	_ = os.Remove(d.home.dialogFile(d.tab.id, "held")) // of a holder that has died
	if err := closeUnseen(ctx, d.tab.main); err != nil {
		return Page{}, err
	}
	return d.finish(ctx)
}

// closeUnseen closes a dialog that this connection did not see open. Any navigation
// does that, and one to a fragment keeps the document.
func closeUnseen(ctx context.Context, tab session) error {
	history, err := ask(ctx, tab, page.GetNavigationHistory, cdp.Empty{})
	if err != nil {
		return err
	}
	url := history.Entries[history.CurrentIndex].URL
	if !strings.Contains(url, "#") {
		url += "#"
	}
	// The same URL, if typed, would be a reload.
	send(tab, page.Navigate, page.NavigateParams{URL: url, TransitionType: page.TransitionTypeAutoBookmark})
	return nil
}
