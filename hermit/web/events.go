package web

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// heartbeat keeps proxies from closing a quiet stream, and shows a dead one.
	heartbeat = 15 * time.Second
	// writePatience is how long a reader may take no bytes before it is cut off.
	writePatience = 30 * time.Second
)

// A stream writes server-sent events.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	tree    bool
	// close must be called before the handler returns.
	close func()

	// mu keeps a write from undoing the deadline that ends the stream.
	mu    sync.Mutex
	ended bool
}

func openStream(w http.ResponseWriter, r *http.Request) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would collect the events
	s := &stream{w: w, control: http.NewResponseController(w), tree: wantsTree(r)}
	end := func(deadline time.Time) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.ended {
			s.ended = true
			_ = s.control.SetWriteDeadline(deadline) // a server of the program's own may have none
		}
	}
	stop := context.AfterFunc(r.Context(), func() { end(time.Now().Add(time.Second)) })
	s.close = func() {
		stop()
		end(time.Now().Add(writePatience))
	}
	return s
}

// send reports whether the reader is still there. With no events it is a heartbeat.
func (s *stream) send(events ...event) bool {
	if len(events) == 0 && !s.write([]byte(":\n\n")) {
		return false
	}
	for _, e := range events {
		data := e.data
		if s.tree && e.withTree != nil {
			data = e.withTree()
		}
		if !s.write(slices.Concat([]byte("event: "+e.name+"\ndata: "), data, []byte("\n\n"))) {
			return false
		}
	}
	return s.control.Flush() == nil
}

func (s *stream) write(data []byte) bool {
	s.mu.Lock()
	if !s.ended {
		_ = s.control.SetWriteDeadline(time.Now().Add(writePatience))
	}
	s.mu.Unlock()
	_, err := s.w.Write(data)
	return err == nil
}

func wantsTree(r *http.Request) bool { return r.URL.Query().Get("tree") == "1" }

func (a *api) events(w http.ResponseWriter, r *http.Request, k Key) error {
	in := interest{key: k.Name, fleet: true, agent: r.URL.Query().Get("agent"), owner: k.Kind == Login}
	if in.agent != "" {
		if err := a.checkAgent(in.agent); err != nil {
			return err
		}
	}
	reader, err := a.hub.join(in)
	if err != nil {
		return err
	}
	defer a.hub.leave(reader)
	a.board.wake()
	if b, err := a.fleet.Bridge(in.agent); err == nil && in.owner {
		b.RetrySends() // an agent that had no home has one now
	}

	remote := a.tail(r.Context(), in.agent)

	s := openStream(w, r)
	defer s.close()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for alive := s.send(newEvent(eventReady, struct{}{})); alive; {
		select {
		case <-reader.due:
			events, missed := a.hub.take(reader)
			if missed {
				events = []event{newEvent(eventReload, struct{}{})}
			}
			alive = s.send(events...)
		case events := <-remote:
			alive = s.send(events...)
		case <-beat.C:
			alive = s.send()
		case <-r.Context().Done():
			alive = false
		}
	}
	return nil
}
