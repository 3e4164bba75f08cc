package parlor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// A server is Parlor, with one bot. Its rooms are "#lobby" and the direct ones.
type server struct {
	mu      sync.Mutex
	lastID  int
	inbox   []post // for the bot, until it acknowledges them
	posts   []post // by the bot
	threads []post
	failIn  int // counts down the posts until one fails
}

func newServer(t *testing.T) (*server, *Channel) {
	s := &server{}
	web := httptest.NewServer(s)
	t.Cleanup(web.Close)
	return s, &Channel{URL: web.URL, Key: "key"}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var p post
	if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if r.Header.Get("Authorization") != "key" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	out, status := s.answer(r.URL.Path, p)
	for status == http.StatusNoContent && r.Context().Err() == nil { // a long poll
		time.Sleep(5 * time.Millisecond)
		out, status = s.answer(r.URL.Path, p)
	}
	if status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	_ = json.NewEncoder(w).Encode(out) // the bot may have hung up
}

func (s *server) answer(path string, p post) (post, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case path == "/next" && len(s.inbox) == 0:
		return p, http.StatusNoContent
	case path == "/next":
		return s.inbox[0], http.StatusOK
	case path == "/ack":
		s.inbox = slices.DeleteFunc(s.inbox, func(q post) bool { return q.ID == p.ID })
	case p.Room != "#lobby" && !strings.HasPrefix(p.Room, "dm!@"),
		p.Text == "" && p.FileName == "", utf8.RuneCountInString(p.Text) > 2000:
		return p, http.StatusBadRequest
	case path == "/thread":
		p.Thread = s.newID()
		s.threads = append(s.threads, p)
	case path != "/post":
		return p, http.StatusNotFound
	case p.Thread != "" && !slices.ContainsFunc(s.threads, func(q post) bool { return q.Room == p.Room && q.Thread == p.Thread }):
		return p, http.StatusGone
	default:
		if s.failIn--; s.failIn == 0 {
			return p, http.StatusServiceUnavailable
		}
		p.ID = s.newID()
		s.posts = append(s.posts, p)
	}
	return p, http.StatusOK
}

func (s *server) newID() string {
	s.lastID++
	return fmt.Sprintf("$e%x", s.lastID)
}

// write is a person's post. With no Room it is in their direct one.
func (s *server) write(p post) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.ID = s.newID()
	if p.Room == "" {
		p.Room = "dm!" + p.User
	}
	s.inbox = append(s.inbox, p)
}

func (s *server) failAfter(posts int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failIn = posts + 1
}

func (s *server) seen() (posts, threads []post) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.posts), slices.Clone(s.threads)
}
