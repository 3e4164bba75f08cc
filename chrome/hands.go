package chrome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"

	"github.com/hermitkit/hermitkit/hermit/screen"
)

// maxFit bounds each side of the size that a viewer asks for.
const maxFit = 2560

// hands carry out a viewer's inputs. They wait for no page, which may be hung or
// show a dialog.
type hands struct {
	pressed       bool
	width, height int64
}

func (h *hands) size(width, height float64) {
	h.width = int64(min(max(width, 0), maxFit))
	h.height = int64(min(max(height, 0), maxFit))
}

func (h *hands) fit(tab session) {
	switch {
	case tab.id == "":
	case h.width == 0 || h.height == 0:
		send(tab, emulation.ClearDeviceMetricsOverride, cdp.Empty{})
	default:
		send(tab, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: h.width, Height: h.height})
	}
}

func (h *hands) apply(ctx context.Context, tab session, in screen.Input) error {
	switch in.Kind {
	case screen.Move, screen.Down, screen.Up, screen.Scroll:
		send(tab, input.DispatchMouseEvent, h.mouse(in))
	case screen.Type:
		typeAhead(tab, in.Text)
	case screen.Key:
		stroke, err := parseKey(in.Text)
		if err != nil {
			return err
		}
		sendKeys(tab, stroke)
	case screen.Open:
		address, err := webAddress(in.Text)
		if err != nil {
			return err
		}
		send(tab, page.Navigate, page.NavigateParams{URL: address})
	case screen.Back:
		return step(ctx, tab, -1)
	case screen.Forward:
		return step(ctx, tab, 1)
	case screen.Reload:
		send(tab, page.Reload, page.ReloadParams{})
	case screen.Accept, screen.Dismiss:
		send(tab, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: in.Kind == screen.Accept, PromptText: in.Text})
	default:
		return fmt.Errorf("%q is no kind of input", in.Kind)
	}
	return nil
}

func (h *hands) mouse(in screen.Input) input.DispatchMouseEventParams {
	event := input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMouseMoved, X: in.X, Y: in.Y}
	switch in.Kind {
	case screen.Scroll:
		event.Type = input.DispatchMouseEventTypeMouseWheel
		const none = 1e-9 // Chrome wants both, and a zero is left out of the JSON
		event.DeltaX = cmp.Or(in.DX, none)
		event.DeltaY = cmp.Or(in.DY, none)
	case screen.Down, screen.Up:
		h.pressed = in.Kind == screen.Down
		event.Type = input.DispatchMouseEventTypeMouseReleased
		if h.pressed {
			event.Type = input.DispatchMouseEventTypeMousePressed
		}
		event.Button = input.MouseButtonLeft
		event.ClickCount = int64(max(in.Clicks, 1))
	}
	if h.pressed { // so that a move is a drag
		event.Button = input.MouseButtonLeft
		event.Buttons = 1
	}
	return event
}

// typeAhead sends a short text key by key, since the boxes of a code pass the
// focus on, and a longer one as a paste.
func typeAhead(tab session, text string) {
	if utf8.RuneCountInString(text) > longestCode || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		send(tab, input.InsertText, input.InsertTextParams{Text: text})
		return
	}
	for _, r := range text {
		sendKeys(tab, strokeOf(r))
	}
}

// webAddress reads what a person types in an address bar.
func webAddress(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	if !strings.Contains(typed, "://") {
		scheme := "https://"
		if strings.HasPrefix(typed, "localhost") || strings.HasPrefix(typed, "127.0.0.1") {
			scheme = "http://"
		}
		typed = scheme + typed
	}
	u, err := url.Parse(typed)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return "", errors.New("give a web address, such as example.org")
	}
	return typed, nil
}

func step(ctx context.Context, tab session, by int64) error {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, ErrSilent)
	defer cancel()
	history, err := ask(ctx, tab, page.GetNavigationHistory, cdp.Empty{})
	if err != nil {
		return err
	}
	if i := history.CurrentIndex + by; i >= 0 && i < int64(len(history.Entries)) {
		send(tab, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[i].ID})
	}
	return nil
}
