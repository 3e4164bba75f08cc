package chrome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
)

// A Tab is one of the browser's open pages.
type Tab struct {
	// Number stays the same while the tab is open.
	Number  int    `json:"number"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	Current bool   `json:"current"`
}

// Open goes to url in the current tab, and waits for the page to settle. It
// starts the browser if need be.
//
// The current tab and its references are kept on disk, so any process may make
// the next call. Every action waits as Open does, and a tab that it opens
// becomes the current one. Give ctx a deadline: a server may never answer.
func (b *Browser) Open(ctx context.Context, url string) (Page, error) { return b.open(ctx, url, false) }

// OpenTab is Open in a new tab, which becomes the current one.
func (b *Browser) OpenTab(ctx context.Context, url string) (Page, error) {
	return b.open(ctx, url, true)
}

func (b *Browser) open(ctx context.Context, url string, newTab bool) (p Page, err error) {
	if _, err := b.Start(ctx); err != nil {
		return p, err
	}
	err = b.drive(ctx, func(d *driver) error {
		if newTab {
			if err := d.newTab(ctx); err != nil {
				return err
			}
		}
		// The old page need not answer, so that this is a way out of a hung one.
		if err := cmp.Or(d.attach(ctx), d.downloads.allow(ctx, d.browser)); err != nil {
			return err
		}
		if err := d.tab.navigate(ctx, url); err != nil {
			return err
		}
		p, err = d.finish(ctx)
		return err
	})
	return p, err
}

func (a *attachment) navigate(ctx context.Context, url string) error {
	// By its answer, an earlier crash has been reported, which a new page mends.
	if err := tell(ctx, session{conn: a.main.conn}, target.ActivateTarget, target.ActivateTargetParams{TargetID: a.id}); err != nil {
		return err
	}
	a.crashed = false
	went, err := ask(ctx, a.main, page.Navigate, page.NavigateParams{URL: url})
	switch {
	case err != nil:
		return fmt.Errorf("open %s: %w", url, err)
	case went.ErrorText != "" && went.ErrorText != aborted:
		return fmt.Errorf("open %s: %s", url, went.ErrorText)
	}
	return nil
}

// Back goes to the page before this one in the current tab.
func (b *Browser) Back(ctx context.Context) (Page, error) { return b.travel(ctx, -1, "earlier") }

// Forward undoes Back.
func (b *Browser) Forward(ctx context.Context) (Page, error) { return b.travel(ctx, 1, "later") }

func (b *Browser) travel(ctx context.Context, step int64, which string) (Page, error) {
	return b.act(ctx, func(d *driver) error {
		history, err := ask(ctx, d.tab.main, page.GetNavigationHistory, cdp.Empty{})
		if err != nil {
			return err
		}
		i := history.CurrentIndex + step
		if i < 0 || i >= int64(len(history.Entries)) {
			return fmt.Errorf("this tab has no %s page", which)
		}
		d.tab.activity.expect(d.tab.top())
		return tell(ctx, d.tab.main, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[i].ID})
	})
}

// Reload loads the current tab's page again.
func (b *Browser) Reload(ctx context.Context) (Page, error) {
	return b.act(ctx, func(d *driver) error {
		d.tab.activity.expect(d.tab.top())
		return tell(ctx, d.tab.main, page.Reload, page.ReloadParams{})
	})
}

// Tabs lists the open tabs, oldest first.
func (b *Browser) Tabs(ctx context.Context) (tabs []Tab, err error) {
	err = b.drive(ctx, func(d *driver) error {
		all, err := d.listTabs(ctx)
		for _, t := range all {
			tabs = append(tabs, Tab{d.memory.number(t.TargetID), t.Title, t.URL, t.TargetID == d.memory.Current})
		}
		return err
	})
	slices.SortFunc(tabs, func(a, b Tab) int { return cmp.Compare(a.Number, b.Number) })
	return tabs, err
}

// SwitchTab makes the tab with that number the current one.
func (b *Browser) SwitchTab(ctx context.Context, number int) (p Page, err error) {
	err = b.drive(ctx, func(d *driver) error {
		id, err := d.memory.tab(number)
		if err != nil {
			return err
		}
		d.memory.switchTo(id)
		if err := d.enter(ctx); err != nil {
			return err
		}
		p, err = d.finish(ctx)
		return err
	})
	return p, err
}

// CloseTab closes the tab with that number, or with 0 the current one, whatever
// its page says. The tab that was current before takes the current one's place.
func (b *Browser) CloseTab(ctx context.Context, number int) error {
	return b.drive(ctx, func(d *driver) error {
		id, err := d.memory.tab(cmp.Or(number, d.memory.Tabs[d.memory.Current]))
		if err == nil && len(d.memory.Tabs) == 1 {
			err = d.newTab(ctx) // a Chrome with a window ends with its last tab
		}
		if err == nil {
			err = tell(ctx, d.browser, target.CloseTarget, target.CloseTargetParams{TargetID: id})
		}
		for err == nil && d.memory.Tabs[id] != 0 {
			_, err = d.listTabs(ctx)
			err = errors.Join(err, d.browser.conn.pause(ctx, pollEvery))
		}
		return err
	})
}
