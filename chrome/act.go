package chrome

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
)

// Click clicks the element that ref names, with the mouse. It refuses one that
// is disabled, hidden or covered. A stale ref is an error that wraps [ErrStale].
func (b *Browser) Click(ctx context.Context, ref string) (Page, error) {
	var tab *attachment
	p, err := b.actOn(ctx, ref, func(d *driver, e element) error {
		tab = d.tab
		return e.click(ctx)
	})
	if err == nil && tab != nil && tab.chooser != nil {
		return p, fmt.Errorf("%s asks for a file: use upload", ref)
	}
	return p, err
}

// Hover moves the mouse over an element.
func (b *Browser) Hover(ctx context.Context, ref string) (Page, error) {
	return b.actOn(ctx, ref, func(_ *driver, e element) error {
		move, err := e.point(ctx)
		if err != nil {
			return err
		}
		return tell(ctx, e.session, input.DispatchMouseEvent, move)
	})
}

// Type replaces the text of a field, and leaves the focus there. A date takes
// the form 2030-12-31, and a time 23:59.
func (b *Browser) Type(ctx context.Context, ref, text string) (Page, error) {
	return b.actOn(ctx, ref, func(_ *driver, e element) error {
		if toType, err := e.is(ctx, "fill", text); !toType {
			return err
		}
		return typeText(ctx, e.session, text)
	})
}

// Press presses keys one after another, wherever the focus is. A key is a
// character or a name such as Enter, Tab, Escape or ArrowDown, after any of
// Control+, Shift+, Alt+ and Meta+.
func (b *Browser) Press(ctx context.Context, keys ...string) (Page, error) {
	var strokes []keystroke
	for _, key := range keys {
		stroke, err := parseKey(key)
		if err != nil {
			return Page{}, err
		}
		strokes = append(strokes, stroke)
	}
	return b.act(ctx, func(d *driver) error {
		for _, stroke := range strokes {
			if err := pressKeys(ctx, d.tab.main, stroke); err != nil {
				return err
			}
		}
		return nil
	})
}

// Select chooses the options of a <select> by their labels or values.
func (b *Browser) Select(ctx context.Context, ref string, options ...string) (Page, error) {
	return b.actOn(ctx, ref, func(_ *driver, e element) error { return e.do(ctx, "select", options...) })
}

// A Direction is where to scroll.
type Direction string

// The first four go by nearly a screen.
const (
	Up     Direction = "up"
	Down   Direction = "down"
	Left   Direction = "left"
	Right  Direction = "right"
	Top    Direction = "top"
	Bottom Direction = "bottom"
)

// Scroll scrolls the page or, with a ref, the box that holds that element. With
// a ref and no direction, it brings the element into view.
func (b *Browser) Scroll(ctx context.Context, ref string, to Direction) (Page, error) {
	if !slices.Contains([]Direction{Up, Down, Left, Right, Top, Bottom}, to) && (ref == "" || to != "") {
		return Page{}, fmt.Errorf("%q is not a direction: use up, down, left, right, top or bottom", to)
	}
	if ref != "" {
		return b.actOn(ctx, ref, func(_ *driver, e element) error { return e.do(ctx, "scroll", string(to)) })
	}
	return b.act(ctx, func(d *driver) error {
		found, err := ask(ctx, d.tab.main, runtime.Evaluate, runtime.EvaluateParams{Expression: "document"})
		if err != nil {
			return err
		}
		return element{ref: "the page", session: d.tab.main, object: found.Result.ObjectID}.do(ctx, "scroll", string(to))
	})
}

// Upload gives files to a file input, or to a button that asks for some.
func (b *Browser) Upload(ctx context.Context, ref string, files ...string) (Page, error) {
	paths := make([]string, len(files))
	for i, file := range files {
		info, err := os.Stat(file) // Chrome takes a missing file for an empty one
		if err != nil {
			return Page{}, err
		}
		if !info.Mode().IsRegular() {
			return Page{}, fmt.Errorf("%s is not a file", file)
		}
		if paths[i], err = filepath.Abs(file); err != nil {
			return Page{}, err
		}
	}
	return b.actOn(ctx, ref, func(d *driver, e element) error {
		field, err := fileInput(ctx, d.tab, e)
		if err != nil {
			return err
		}
		if err := field.do(ctx, "takes", strconv.Itoa(len(paths))); err != nil {
			return err
		}
		return tell(ctx, field.session, dom.SetFileInputFiles, dom.SetFileInputFilesParams{Files: paths, ObjectID: field.object})
	})
}

// fileInput returns e, or the hidden input that a click on e opens.
func fileInput(ctx context.Context, tab *attachment, e element) (element, error) {
	if direct, err := e.is(ctx, "isFileInput"); direct || err != nil {
		return e, err
	}
	if err := e.click(ctx); err != nil {
		return e, err
	}
	if err := e.session.conn.until(ctx, time.After(requestLimit), func() bool { return tab.chooser != nil || tab.dialog != nil }); err != nil {
		return e, err
	}
	if tab.chooser == nil {
		return e, errors.New(e.ref + " was clicked, and did not ask for a file")
	}
	return resolve(ctx, e.session, tab.chooser.BackendNodeID, e.ref)
}
