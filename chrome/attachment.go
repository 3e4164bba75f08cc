package chrome

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
)

// frameTimeout is how long a frame in another process may take to answer. A
// hung advertisement must not cost the page around it.
const frameTimeout = 5 * time.Second

// An attachment is a connection's view of one tab.
type attachment struct {
	id   target.ID
	main session
	// sessions has main and those of frames in other processes, while they last.
	// Each has a request whose answer comes after its own frames have been added.
	sessions map[target.SessionID]request[cdp.Empty]
	// watched are the sessions beside main that an action waits for.
	watched  map[target.SessionID]bool
	activity activity

	dialog  *DialogError
	chooser *page.EventFileChooserOpened
	crashed bool
	// What became of the last load of the top frame.
	loadID  network.RequestID
	loadURL string
	loadErr error
	status  int
	// download says that it was answered and then dropped, as a download is.
	download bool
}

func newAttachment(id target.ID, main session) *attachment {
	a := &attachment{
		id: id, main: main, activity: newActivity(),
		sessions: map[target.SessionID]request[cdp.Empty]{}, watched: map[target.SessionID]bool{},
	}
	send(main, inspector.Enable, cdp.Empty{})
	a.listen(main)
	return a
}

func (a *attachment) listen(s session) {
	send(s, page.Enable, page.EnableParams{})
	send(s, network.Enable, network.EnableParams{MaxTotalBufferSize: new(int64(0)), MaxPostDataSize: new(int64(1))})
	send(s, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true})
	send(s, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: probeCall(true)})
	a.sessions[s.id] = send(s, target.SetAutoAttach, target.SetAutoAttachParams{
		AutoAttach: true, Flatten: new(true), Filter: target.Filter{{Type: "iframe"}},
	})
}

func (a *attachment) has(id target.SessionID) bool {
	_, ok := a.sessions[id]
	return ok
}

func (a *attachment) closed() bool { return !a.has(a.main.id) }

func (a *attachment) top() cdp.FrameID { return cdp.FrameID(a.id) }

func (a *attachment) blocked(id target.SessionID) error {
	switch {
	case !a.has(id) || a.closed():
		return errDetached
	case a.dialog != nil:
		return a.dialog
	case a.crashed:
		return errors.New("the page has crashed: open it again")
	}
	return nil
}

func (a *attachment) hear(m *cdproto.Message) {
	on(m, target.DetachedFromTarget, func(e target.EventDetachedFromTarget) {
		delete(a.sessions, e.SessionID)
		if a.closed() {
			a.dialog = nil
		}
	})
	if !a.has(m.SessionID) {
		return
	}
	a.activity.hear(m, a.top())
	on(m, target.AttachedToTarget, func(e target.EventAttachedToTarget) {
		a.listen(session{a.main.conn, e.SessionID})
		a.watched[e.SessionID] = a.activity.sawLoad
	})
	on(m, page.JavascriptDialogOpening, func(e page.EventJavascriptDialogOpening) {
		a.dialog = &DialogError{Kind: string(e.Type), Message: e.Message, Default: e.DefaultPrompt}
	})
	on(m, page.JavascriptDialogClosed, func(page.EventJavascriptDialogClosed) { a.dialog = nil })
	on(m, page.FileChooserOpened, func(e page.EventFileChooserOpened) { a.chooser = &e })
	on(m, inspector.TargetCrashed, func(inspector.EventTargetCrashed) { a.crashed = true })
	on(m, inspector.TargetReloadedAfterCrash, func(inspector.EventTargetReloadedAfterCrash) { a.crashed = false })
	on(m, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) {
		if e.Type == network.ResourceTypeDocument && e.FrameID == a.top() {
			a.loadID, a.loadURL = e.RequestID, e.Request.URL
			a.status, a.loadErr = 0, nil
			a.download = false
		}
	})
	on(m, network.ResponseReceived, func(e network.EventResponseReceived) {
		if e.RequestID == a.loadID {
			a.status = int(e.Response.Status)
		}
	})
	on(m, network.LoadingFailed, func(e network.EventLoadingFailed) {
		if e.RequestID == a.loadID && e.ErrorText != aborted {
			a.loadErr = fmt.Errorf("open %s: %s", a.loadURL, e.ErrorText)
		} else if e.RequestID == a.loadID && a.status == http.StatusOK {
			a.download = true
		}
	})
}

// aborted is how a load ends that turned into a download or gave way to another.
const aborted = "net::ERR_ABORTED"

// frames returns the tab's frames, less those that do not answer.
func (a *attachment) frames(ctx context.Context) (map[cdp.FrameID]frame, error) {
	frames := map[cdp.FrameID]frame{}
	var add func(session, *page.FrameTree)
	add = func(s session, tree *page.FrameTree) {
		frames[tree.Frame.ID] = frame{tree.Frame, s}
		for _, child := range tree.ChildFrames {
			add(s, child)
		}
	}
	queued := map[target.SessionID]bool{a.main.id: true}
	for queue := []target.SessionID{a.main.id}; len(queue) > 0; queue = queue[1:] {
		s := session{a.main.conn, queue[0]}
		err := a.within(ctx, s, func(ctx context.Context) error {
			if announced := a.sessions[s.id]; announced.conn != nil {
				a.sessions[s.id] = request[cdp.Empty]{}
				if _, err := announced.result(ctx); err != nil {
					return err
				}
			}
			tree, err := ask(ctx, s, page.GetFrameTree, cdp.Empty{})
			if err == nil {
				add(s, tree.FrameTree)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for id := range a.sessions {
			if !queued[id] {
				queued[id] = true
				queue = append(queue, id)
			}
		}
	}
	return frames, nil
}

// within runs read, and overlooks it if a session other than main is hung or gone.
func (a *attachment) within(ctx context.Context, s session, read func(context.Context) error) error {
	if s == a.main {
		return read(ctx)
	}
	brief, cancel := context.WithTimeoutCause(ctx, frameTimeout, errDetached)
	defer cancel()
	if err := read(brief); !refused(err) {
		return err
	}
	return nil
}
