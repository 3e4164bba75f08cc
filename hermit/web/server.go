// Package web serves a fleet's page, an HTTP API for scripts, and metrics.
//
// Every request needs a [Key], on loopback too. It goes in the Authorization header
// and never in a cookie, which a browser would also send to an agent's own server
// on another port. docs/web.md describes the page, and docs/api.md the routes.
package web

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// maxBody is the limit of a request's body, unless its route has another.
const maxBody = 64 << 10

// A Server is a part of a fleet, and an http.Handler. It listens where [Settings]
// says, and not at all by default. A program can instead serve it at the root of
// a server of its own, and name that in Settings.URL.
type Server struct {
	// Journal is the one that the fleet's journal.Part writes through. Without it
	// entries and usage are still read, but nothing of a turn is live.
	Journal *journal.Journal
	// Budget, if set, has the budgets that usage is shown against.
	Budget *budget.Keeper
	// Status is the fleet's status.Part, so that the page reports what that does.
	Status status.Part
	// Elsewhere, if set, has the entries and usage of a cluster's other machines.
	Elsewhere Journals

	// site is nil until the fleet serves its agents.
	site atomic.Pointer[site]
}

// A site is what serves the requests of one run of a fleet.
type site struct {
	listener *listener
	guard    *guard
	mux      *http.ServeMux
	// ctx ends with the fleet.
	ctx context.Context
}

// A route is one kind of request. An error of serve is the answer, so it may be
// returned only before anything is written.
type route struct {
	// pattern is as for http.ServeMux. It calls an agent's name {agent}.
	pattern string
	right   right
	// limit replaces maxBody, unless zero.
	limit int64
	serve func(http.ResponseWriter, *http.Request, Key) error
}

// Sections implements fleet.Part.
func (*Server) Sections() []string { return []string{"web"} }

// Join implements fleet.Part. It fails if the settings are wrong. A port that is
// taken is only a problem in the fleet's status.
func (s *Server) Join(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	if _, err := ReadSettings(f.Config); err != nil {
		return err
	}
	site := &site{
		listener: &listener{config: f.Config, handler: s, log: cmp.Or(f.Log, slog.New(slog.DiscardHandler))},
		guard:    newGuard(Keys{f.Root}),
		mux:      http.NewServeMux(),
		ctx:      ctx,
	}
	logins := logins{fleet: f, wiring: w, listener: site.listener, guard: site.guard}
	views := &views{fleet: f, wiring: w, open: map[string]*view{}}
	api := s.joinAPI(ctx, f, w, site.listener)
	for _, r := range slices.Concat(assetRoutes(), api.routes(), logins.routes(), views.routes()) {
		site.handle(r)
	}

	w.Ops[LinkOp] = logins.linkOp
	w.Commands = append(w.Commands, bridge.Command{Name: "web", Help: "Get a link that logs you in to the fleet's page", Run: logins.linkCommand})
	w.Checks = append(w.Checks, site.listener.check)
	w.OnReload = append(w.OnReload, func() {
		s.site.Store(site)
		site.listener.follow(ctx)
		if _, off := site.listener.address(); off == nil {
			api.start() // so that turns are counted before the first request
		}
	})
	w.Background = append(w.Background, func(ctx context.Context) error {
		<-ctx.Done()
		site.listener.close()
		return nil
	})
	context.AfterFunc(ctx, site.listener.close) // Background never runs in a fleet that fails to start
	return nil
}

// ServeHTTP answers 503 while no fleet runs.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSafetyHeaders(w.Header())
	site := s.site.Load()
	if site == nil || site.ctx.Err() != nil {
		writeError(w, refuse(http.StatusServiceUnavailable, "the fleet is not running"))
		return
	}
	if err := checkSite(site.listener.current(), r); err != nil {
		writeError(w, err)
		return
	}
	site.mux.ServeHTTP(w, r)
}

func (s *site) handle(route route) {
	s.mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := s.serve(route, w, r); err != nil {
			writeError(w, err)
		}
	})
}

// serve gives a handler a request whose context ends with the fleet, and with its key.
func (s *site) serve(route route, w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	var key Key
	if route.right != public {
		var err error
		if key, err = s.guard.admit(r, route.right); err != nil {
			return err
		}
		ctx, cancel = s.guard.whileValid(ctx, key)
		defer cancel()
	}
	limit := cmp.Or(route.limit, maxBody)
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	return route.serve(w, r, key)
}
