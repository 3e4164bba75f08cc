package web

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

type handler = func(http.ResponseWriter, *http.Request, Key) error

// An api serves the routes of docs/api.md. It does nothing, and holds nothing for
// any agent, until the page is on.
type api struct {
	// ctx ends with the fleet.
	ctx     context.Context
	fleet   *fleet.Fleet
	wiring  *fleet.Wiring
	journal *journal.Journal
	budget  *budget.Keeper // may be nil
	others  Journals       // may be nil

	page, scripts *channel
	receipts      *receipts
	uploads       *uploads
	hub           *hub
	board         *board
	activity      *activity

	starting sync.Once
	started  atomic.Bool
}

// joinAPI adds the two channels even while the page is off, since what was sent
// through them earlier may still be queued.
func (s *Server) joinAPI(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring, l *listener) *api {
	a := &api{ctx: ctx, fleet: f, wiring: w, budget: s.Budget, others: s.Elsewhere, hub: &hub{}, receipts: &receipts{root: f.Root}}
	a.journal = cmp.Or(s.Journal, &journal.Journal{Root: f.Root})
	a.uploads = &uploads{root: f.Root, named: a.namedUploads}
	a.page = newChannel(pageChannel, a.uploads)
	a.scripts = newChannel(scriptChannel, a.uploads)
	a.scripts.keep = a.keepReply
	a.board = &board{fleet: f, wiring: w, hub: a.hub, changeDue: make(chan struct{}, 1), surveyDue: make(chan struct{}, 1)}
	a.activity = &activity{hub: a.hub, touch: a.board.touch, onEnd: a.uploads.tidy}
	a.board.tools = a.activity.tool
	a.board.elsewhere = a.isRemote

	w.Before = append(w.Before, func(context.Context) { a.board.reader = s.Status.Reader(f, w) })
	w.Background = append(w.Background, func(ctx context.Context) error {
		if a.started.Load() && len(f.Members()) >= largeFleet {
			_ = a.board.survey(ctx) // so that the first page need not wait for one; a request reports a failure
		}
		<-ctx.Done()
		return nil
	})
	w.Channels[pageChannel] = withButtons{a.page}
	w.Channels[scriptChannel] = a.scripts
	w.OnChange = func(agent string) {
		if a.started.Load() {
			a.board.touch(agent)
		}
	}
	w.AskIn = func(agent string) (hermit.Chat, bool) {
		_, off := l.address()
		return hermit.Chat{Channel: pageChannel, ID: agent}, off == nil
	}
	w.Watched = func(agent string) (hermit.Chat, bool) {
		return hermit.Chat{Channel: pageChannel, ID: agent}, a.hub.has(func(r *reader) bool { return r.owner && r.agent == agent })
	}
	return a
}

// start begins to follow the fleet, if it has not.
func (a *api) start() {
	a.starting.Do(func() {
		a.started.Store(true)
		updates := a.journal.Watch(a.ctx)
		go a.activity.follow(updates)
		go a.board.followChanges(a.ctx)
		go a.board.keepSurveying(a.ctx)
	})
}

func (a *api) routes() []route {
	routes := []route{
		{pattern: "GET /api/agents", right: mayRead, serve: a.listAgents},
		{pattern: "GET /api/agents/{agent}", right: mayRead, serve: a.showAgent},
		{pattern: "POST /api/agents/{agent}/stop", right: mayAll, serve: a.known(a.command("/stop"))},
		{pattern: "POST /api/agents/{agent}/interrupt", right: mayAll, serve: a.known(a.command("/interrupt"))},
		{pattern: "POST /api/agents/{agent}/pause", right: mayAll, serve: a.pauseAgent},
		{pattern: "POST /api/agents/{agent}/resume", right: mayAll, serve: a.resumeAgent},
		{pattern: "POST /api/agents/{agent}/hibernate", right: mayAll, serve: a.operation("hibernate")},
		{pattern: "POST /api/agents/{agent}/wake", right: mayAll, serve: a.operation("wake")},
		{pattern: "POST /api/pause", right: mayAll, serve: a.command("/pause")},
		{pattern: "POST /api/resume", right: mayAll, serve: a.command("/resume")},
		{pattern: "POST /api/agents/{agent}/messages", right: maySend, limit: maxSend, serve: a.known(a.send)},
		{pattern: "GET /api/agents/{agent}/messages/{id}", right: maySend, serve: a.known(a.showReceipt)},
		{pattern: "POST /api/agents/{agent}/chat", right: mayAll, limit: maxSend, serve: a.known(a.chat)},
		{pattern: "POST /api/agents/{agent}/files", right: maySend, limit: maxUpload, serve: a.known(a.uploads.receive)},
		{pattern: "GET /api/agents/{agent}/entries", right: mayRead, serve: a.listEntries},
		{pattern: "GET /api/agents/{agent}/entries/{position}/files/{n}", right: mayRead, serve: a.download},
		{pattern: "GET /api/agents/{agent}/conversations", right: mayRead, serve: a.listConversations},
		{pattern: "POST /api/agents/{agent}/conversations/{id}", right: mayAll, serve: a.goToConversation},
		{pattern: "GET /api/needs", right: mayRead, serve: a.listNeeds},
		{pattern: "POST /api/needs/{id}", right: mayAll, limit: hermit.MaxText, serve: a.answerNeed},
		{pattern: "GET /api/usage", right: mayRead, serve: a.usage},
		{pattern: "GET /api/schedule", right: mayRead, serve: a.listTasks},
		{pattern: "POST /api/schedule/run", right: mayAll, serve: a.runTask},
		{pattern: "GET /api/events", right: mayRead, serve: a.events},
		{pattern: "GET /metrics", right: mayRead, serve: a.metrics},
	}
	for i, r := range routes {
		routes[i].serve = func(w http.ResponseWriter, request *http.Request, k Key) error {
			a.start()
			return r.serve(w, request, k)
		}
	}
	return routes
}

func noAgent(name string) error {
	return refuse(http.StatusNotFound, "there is no agent called %q", abridge(name, maxGist))
}

// checkAgent admits the name of an agent that takes messages, here or elsewhere.
func (a *api) checkAgent(name string) error {
	if a.isRemote(name) {
		return nil
	}
	_, err := a.served(name)
	return err
}

func (a *api) isRemote(name string) bool {
	if _, err := a.fleet.Bridge(name); err == nil || a.wiring.Elsewhere == nil {
		return false
	}
	_, found := a.wiring.Elsewhere.Find(name)
	return found
}

// served returns the bridge of an agent of this machine.
func (a *api) served(name string) (*bridge.Bridge, error) {
	b, err := a.fleet.Bridge(name)
	switch {
	case err == nil:
		return b, nil
	case a.isRemote(name):
		return nil, refuse(http.StatusConflict, "%s is on another machine: do this on that machine's page", name)
	case !a.hasFiles(name):
		return nil, noAgent(name)
	}
	if a.fleet.Reload() == nil { // it may have been made by hand just now
		b, err = a.fleet.Bridge(name)
	}
	if err != nil {
		return nil, refusal{http.StatusConflict, err}
	}
	return b, nil
}

func (a *api) hasFiles(name string) bool {
	names, _ := a.fleet.Root.Names() // a root that cannot be read has none
	return slices.Contains(names, name)
}

// known keeps a name that is no agent's from a handler, which may use it in a path.
func (a *api) known(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request, k Key) error {
		if err := a.checkAgent(r.PathValue("agent")); err != nil {
			return err
		}
		return serve(w, r, k)
	}
}

func (a *api) sender(k Key) sender {
	if k.Kind == Login {
		return sender{k, a.page, a.fleet}
	}
	return sender{k, a.scripts, a.fleet}
}

// namedUploads finds the files of the messages that are queued or set aside.
func (a *api) namedUploads(agent string) map[string]bool {
	b, err := a.fleet.Bridge(agent)
	if err != nil {
		return nil
	}
	messages := b.Unanswered()
	aside, _ := b.Desk().SetAside() // the agent's Trouble reports it
	for _, s := range aside {
		messages = append(messages, s.Messages...)
	}
	named := map[string]bool{}
	for _, m := range messages {
		for _, f := range m.Files {
			named[f.Ref] = true
		}
	}
	return named
}

// writeResult answers a request that acts, unless err is set.
func writeResult(w http.ResponseWriter, r *http.Request, text string, err error) error {
	if err != nil {
		return err
	}
	res := result{Text: text}
	if wantsTree(r) {
		res.Tree = markdown(text)
	}
	return writeJSON(w, res)
}

// literal is Markdown that shows text as it is.
func literal(text string) string { return internal.EscapeMarkdown(text) }

func baseNames(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}
