package chrome

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
)

//go:embed element.js
var elementScript string

// An element is the node that a reference names.
type element struct {
	ref     string
	session session
	object  runtime.RemoteObjectID
	// around has the frames that hold it, innermost first.
	around []frame
}

// actOn is act for a call that takes a reference.
func (b *Browser) actOn(ctx context.Context, ref string, action func(*driver, element) error) (Page, error) {
	return b.act(ctx, func(d *driver) error {
		frames, err := d.tab.frames(ctx)
		if err != nil {
			return err
		}
		f, node, err := d.memory.lookUp(ref, frames)
		if err != nil {
			return err
		}
		e, err := resolve(ctx, f.session, node, ref)
		if err != nil {
			return err
		}
		if present, err := e.is(ctx, "present"); !present {
			return cmp.Or(err, stale(ref))
		}
		for around := f; around.Frame != nil; around = frames[around.ParentID] {
			e.around = append(e.around, around)
		}
		if f.session != d.tab.main {
			d.tab.watched[f.session.id] = true
			if _, err := probe(ctx, f.session, true); err != nil {
				return err
			}
		}
		return action(d, e)
	})
}

func resolve(ctx context.Context, s session, node cdp.BackendNodeID, ref string) (element, error) {
	found, err := ask(ctx, s, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: node})
	if refused(err) {
		return element{}, stale(ref)
	} else if err != nil {
		return element{}, err
	}
	return element{ref: ref, session: s, object: found.Object.ObjectID}, nil
}

// run runs a step of element.js.
func (e element) run(ctx context.Context, step string, args ...string) (*runtime.RemoteObject, error) {
	params := runtime.CallFunctionOnParams{FunctionDeclaration: elementScript, ObjectID: e.object, AwaitPromise: new(true), Silent: new(true)}
	for _, arg := range append([]string{step}, args...) {
		quoted, _ := json.Marshal(arg) // a string cannot fail
		params.Arguments = append(params.Arguments, &runtime.CallArgument{Value: quoted})
	}
	r, err := ask(ctx, e.session, runtime.CallFunctionOn, params)
	if err != nil {
		return nil, err
	}
	if r.ExceptionDetails != nil {
		return nil, fmt.Errorf("%s %s", e.ref, thrown(r.ExceptionDetails))
	}
	return r.Result, nil
}

func (e element) do(ctx context.Context, step string, args ...string) error {
	_, err := e.run(ctx, step, args...)
	return err
}

func (e element) is(ctx context.Context, step string, args ...string) (bool, error) {
	result, err := e.run(ctx, step, args...)
	return err == nil && string(result.Value) == "true", err
}

// thrown describes an exception on one line, which the page may have worded.
func thrown(details *runtime.ExceptionDetails) string {
	text := details.Text
	if e := details.Exception; e != nil && json.Unmarshal(e.Value, &text) != nil {
		text, _, _ = strings.Cut(cmp.Or(e.Description, text), "\n    at ")
	}
	return tidy(text)
}

// point brings the element into view, and returns a move of the mouse to it. That goes
// to the element's own session, whose coordinates these are.
func (e element) point(ctx context.Context) (at input.DispatchMouseEventParams, err error) {
	// This crosses frames. It is refused for a hidden element, which aim explains.
	if err := tell(ctx, e.session, dom.ScrollIntoViewIfNeeded, dom.ScrollIntoViewIfNeededParams{ObjectID: e.object}); err != nil && !refused(err) {
		return at, err
	}
	aim, err := e.run(ctx, "aim")
	if err != nil {
		return at, err
	}
	if err := e.checkFrames(ctx); err != nil {
		return at, err
	}
	boxes, err := ask(ctx, e.session, dom.GetContentQuads, dom.GetContentQuadsParams{ObjectID: aim.ObjectID})
	if err != nil {
		return at, err
	}
	for _, q := range boxes.Quads {
		if len(q) == 8 && math.Hypot(q[2]-q[0], q[3]-q[1]) > 1 && math.Hypot(q[6]-q[0], q[7]-q[1]) > 1 {
			at = input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMouseMoved, X: (q[0] + q[4]) / 2, Y: (q[1] + q[5]) / 2}
			return at, nil
		}
	}
	return at, errors.New(e.ref + " is not visible")
}

// checkFrames returns an error if something lies over a frame that holds e.
func (e element) checkFrames(ctx context.Context) error {
	for i := 1; i < len(e.around); i++ {
		parent := e.around[i].session
		owner, err := ask(ctx, parent, dom.GetFrameOwner, dom.GetFrameOwnerParams{FrameID: e.around[i-1].ID})
		if err != nil {
			return err
		}
		iframe, err := resolve(ctx, parent, owner.BackendNodeID, e.ref)
		if err != nil {
			return err
		}
		if err := iframe.do(ctx, "exposed"); err != nil {
			return err
		}
	}
	return nil
}

func (e element) click(ctx context.Context) error {
	if err := e.do(ctx, "clickable"); err != nil {
		return err
	}
	event, err := e.point(ctx)
	if err != nil {
		return err
	}
	send(e.session, input.DispatchMouseEvent, event)
	event.Button, event.ClickCount = input.MouseButtonLeft, 1
	event.Type, event.Buttons = input.DispatchMouseEventTypeMousePressed, 1
	send(e.session, input.DispatchMouseEvent, event)
	event.Type, event.Buttons = input.DispatchMouseEventTypeMouseReleased, 0
	return delivered(tell(ctx, e.session, input.DispatchMouseEvent, event))
}

// delivered overlooks that input made its own frame go away.
func delivered(err error) error {
	if errors.Is(err, errDetached) {
		return nil
	}
	return err
}
