package telegramtest

import (
	"cmp"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// Download stands for the download of a file wherever a method is named.
const Download = "download"

// FaultKind says how a call fails. Only with DropAfter does it take effect.
type FaultKind string

// The kinds of Fault.
const (
	Flood        FaultKind = "429"
	Conflict     FaultKind = "409"
	Unauthorized FaultKind = "401"
	Forbidden    FaultKind = "403"
	ServerError  FaultKind = "500"
	BadMarkup    FaultKind = "markup"      // 400, as for HTML that does not parse; spares plain text
	HTMLPage     FaultKind = "html"        // a gateway's 502 page
	Garbage      FaultKind = "garbage"     // 200, with broken JSON
	DropBefore   FaultKind = "drop-before" // the connection closes with no answer
	DropAfter    FaultKind = "drop-after"  // the same, after the call has taken effect
	Hang         FaultKind = "hang"        // half-open: no answer until the client gives up
)

// A Fault makes some of a bot's calls fail.
type Fault struct {
	Kind FaultKind
	// Method and Chat narrow the calls that it applies to. Default: all.
	Method string
	Chat   int64
	// Skip is how many such calls succeed first.
	Skip int
	// Times is how many then fail. Default 1; negative: until lifted.
	Times int
	// RetryAfter is the wait that a Flood asks for. Default 1 s.
	RetryAfter time.Duration
}

// Inject adds a fault, and returns a func that lifts what is left of it. A poll
// that waits counts as the next call of getUpdates: a fault that has an error
// code ends it with that, and any other ends it empty.
func (b *Bot) Inject(f Fault) (lift func()) {
	defer b.s.change()()
	f.Times = cmp.Or(f.Times, 1)
	b.faults = append(b.faults, &f)
	if poll := (request{method: "getUpdates"}); b.poll != nil && f.applies(poll) {
		no := f.refusal()
		if no == nil || f.Skip > 0 {
			no = nil
		} else {
			f.Times--
		}
		b.endPoll(no, 0)
	}
	return func() {
		defer b.s.change()()
		f.Times = 0
	}
}

type chaos struct {
	rand *rand.Rand
	rate float64
}

// Chaos makes that share of all calls, from 0 to 1, meet a fault that passes:
// 429, 409 (polls only), 500, an HTML page, garbage or a dropped connection. The
// seed fixes the sequence of draws. A rate of 0 ends it.
func (s *Server) Chaos(seed uint64, rate float64) {
	defer s.change()()
	s.chaos = &chaos{rand.New(rand.NewPCG(seed, 0)), rate}
}

func (f *Fault) applies(r request) bool {
	return (f.Method == "" || f.Method == r.method) &&
		(f.Chat == 0 || f.Chat == r.int("chat_id")) &&
		(f.Kind != BadMarkup || r.Get("parse_mode") != "")
}

// pickFault returns the fault that a request meets, or the zero Fault.
func (b *Bot) pickFault(r request) Fault {
	b.faults = slices.DeleteFunc(b.faults, func(f *Fault) bool { return f.Times == 0 })
	for _, f := range b.faults {
		switch {
		case !f.applies(r):
		case f.Skip > 0:
			f.Skip--
		default:
			f.Times--
			return *f
		}
	}
	if c := b.s.chaos; c != nil && c.rand.Float64() < c.rate {
		kinds := []FaultKind{Flood, ServerError, HTMLPage, Garbage, DropBefore, DropAfter}
		if r.method == "getUpdates" {
			kinds = append(kinds, Conflict)
		}
		return Fault{Kind: kinds[c.rand.IntN(len(kinds))]}
	}
	return Fault{}
}

// refusal is the fault's Bot API answer, if it has one.
func (f *Fault) refusal() *refusal {
	switch f.Kind {
	case Flood:
		return flood(f.RetryAfter)
	case Conflict:
		return conflict()
	case Unauthorized:
		return unauthorized()
	case Forbidden:
		return blocked()
	case ServerError:
		return &refusal{code: 500, text: "Internal Server Error: restart"}
	case BadMarkup:
		return badRequest("can't parse entities: Unsupported start tag at byte offset 0")
	}
	return nil
}

func (s *Server) misbehave(w http.ResponseWriter, r *http.Request, kind FaultKind) {
	switch kind {
	case HTMLPage:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusBadGateway)
		// Such pages often repeat the path, and with it the token.
		_, _ = io.WriteString(w, "<html><h1>502 Bad Gateway</h1><p>"+r.URL.EscapedPath()+"</p></html>")
		return
	case Garbage:
		_, _ = io.WriteString(w, "{\"ok\":true,\"result\":[{\"upd\x00\xff")
		return
	case Hang:
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
	}
	panic(http.ErrAbortHandler)
}
