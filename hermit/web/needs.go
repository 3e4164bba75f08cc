package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// maxShown is the most characters of what was set aside that a need shows.
const maxShown = 4000

// A pending is a need with the way to settle it.
type pending struct {
	need
	// settle is nil if it takes no answer. It returns what to tell the person.
	settle func(ctx context.Context, by sender, a answer) (string, error)
	// outage is the error that holds the agent, if that may hold others too.
	outage string
	// dir is the folder of what was set aside.
	dir string
}

// needID starts with the agent whose desk or state has the need, if one's does.
func needID(agent string, parts ...string) string {
	return agent + "~" + hashOf(strings.Join(parts, "\x00"))[:16]
}

func sameNeeds(x, y []pending) bool {
	return slices.EqualFunc(x, y, func(x, y pending) bool { return x.ID == y.ID })
}

func deskNeeds(agent string, desk bridge.Desk) (needs []pending) {
	if q, open := desk.Question(); open {
		needs = append(needs, questionNeed(agent, desk, q))
	}
	if held, since := desk.Held(); held != nil {
		n := holdNeed(agent, desk, held)
		n.Since = since
		needs = append(needs, n)
	}
	aside, _ := desk.SetAside() // the agent's Trouble reports it
	for _, s := range aside {
		needs = append(needs, asideNeed(agent, desk, s))
	}
	return needs
}

func questionNeed(agent string, desk bridge.Desk, q bridge.OpenQuestion) pending {
	n := need{
		ID: needID(agent, q.ID), Kind: "question", Agent: agent, Since: q.Since,
		Title: agent + " has a question", Text: q.Text, Multiple: q.Multiple, Words: "Answer in your own words",
	}
	if q.Permission {
		n.Kind, n.Title = "approval", agent+" asks for permission"
		n.Text, n.Code, n.Syntax = "", q.Text, q.Syntax
		n.Multiple, n.Words = false, "Refuse, and say why"
		if title, detail, found := strings.Cut(q.Text, "\n\n"); found && q.Tool != "" {
			n.Title, n.Code = title, detail
		}
	}
	for _, o := range q.Options {
		n.Options = append(n.Options, option(o))
	}
	return pending{need: n, settle: func(_ context.Context, by sender, a answer) (string, error) {
		asker := by.address(hermit.Message{}, agent, "").Asker()
		err := desk.Answer(q.ID, hermit.Choice{Options: a.Options, Text: a.Text, By: asker})
		switch {
		case err != nil && !errors.Is(err, bridge.ErrSettled):
			return "", refusal{http.StatusBadRequest, err}
		case q.Permission && len(a.Options) == 0:
			return "Refused, and your words are passed on.", err
		}
		return "Passed on.", err
	}}
}

func holdNeed(agent string, desk bridge.Desk, held *hermit.HoldError) pending {
	p := pending{need: need{ID: needID(agent, "hold", held.Reason), Kind: "hold", Agent: agent, Title: agent + " is on hold", Text: held.Reason}}
	switch {
	case errors.Is(held, hermit.ErrSignedOut):
		p.Kind, p.Title, p.outage = "login", agent+" is signed out", held.Cause.Error()
	case errors.Is(held, hermit.ErrAccountRefused):
		p.Kind, p.Title, p.outage = "login", "The account of "+agent+" is refused", held.Cause.Error()
	case errors.As(held, new(*hermit.LimitError)):
		p.Title, p.outage = agent+" has reached its plan's limit", held.Cause.Error()
	}
	if held.Button != (hermit.Button{}) {
		if errors.Is(held, budget.ErrUsedUp) {
			p.Kind, p.Title = "budget", agent+" is held by a budget"
		}
		offer := commandNeed(fleet.Need{Agent: agent, Buttons: []hermit.Button{held.Button}})
		p.Options, p.settle = offer.Options, offer.settle
		return p
	}
	if errors.Is(held, budget.ErrReserved) {
		p.Kind = "budget"
	}
	p.Options = []option{{Label: "Try again now"}}
	p.settle = func(_ context.Context, _ sender, a answer) (string, error) {
		if _, err := a.only(1); err != nil {
			return "", err
		}
		desk.Retry()
		return "Trying again.", nil
	}
	return p
}

func asideNeed(agent string, desk bridge.Desk, s bridge.SetAside) pending {
	n := need{ID: needID(agent, "aside", s.ID), Kind: "set-aside", Agent: agent, Since: s.Time}
	n.Text = literal("Why: "+s.Why) + "\n\n" + literal("It is kept in "+s.Dir)
	n.Options = []option{{Label: "Retry"}, {Label: "Drop", Description: "Deletes it"}}
	var texts []string
	done := "It is queued again."
	switch {
	case s.Reply != nil:
		n.Title, done = "A reply of "+agent+" could not be sent", "It is being sent again."
		texts = append([]string{s.Reply.Text}, baseNames(s.Reply.Files)...)
	case s.Messages != nil:
		n.Title = "A message to " + agent + " was set aside"
		for _, m := range s.Messages {
			texts = append(append(texts, m.Text), attachmentNames(m)...)
		}
	default:
		n.Title, n.Options = "A file in the queue of "+agent+" was set aside", n.Options[1:]
	}
	n.Code = abridge(strings.TrimSpace(strings.Join(texts, "\n\n")), maxShown)
	id, options := s.ID, len(n.Options) // so that the message itself is not kept in memory
	return pending{need: n, dir: s.Dir, settle: func(_ context.Context, _ sender, a answer) (string, error) {
		i, err := a.only(options)
		switch {
		case err != nil:
			return "", err
		case i == options-1:
			return "Dropped.", desk.Drop(id)
		}
		return done, desk.Redo(id)
	}}
}

// stateNeeds has what is wrong with an agent, and a question that only its pane
// or its own machine can take an answer to.
func stateNeeds(a status.Agent, servedHere bool) (needs []pending) {
	add := func(kind, title, text string) {
		needs = append(needs, pending{need: need{ID: needID(a.Name, title, text), Kind: kind, Agent: a.Name, Title: title, Text: literal(text)}})
	}
	switch {
	case a.State == status.Stuck && a.Note != "": // it says so only when signed out
		add("login", a.Name+" is signed out", "Sign in on the machine, and then send it a message.")
	case a.State == status.Stuck:
		add("problem", a.Name+" is stuck", "Its turn has made no progress for a while. Look at it, or stop it.")
	case a.State == status.Waiting && !servedHere && a.Machine != "":
		add("question", a.Name+" is waiting on "+a.Machine, a.Note)
	case a.State == status.Waiting && a.Mode == fleet.Pane:
		add("question", a.Name+" is waiting in its pane", a.Note)
	}
	if a.Trouble != "" {
		add("problem", "A problem with "+a.Name, a.Trouble)
	}
	return needs
}

func workNeeds(ctx context.Context, w *fleet.Wiring) (needs []pending) {
	for _, list := range w.Needs {
		for _, n := range list(ctx) {
			needs = append(needs, commandNeed(n))
		}
	}
	return needs
}

// commandNeed is answered by the commands that a chat's buttons stand for, so that
// the part sees to it that only the first answer counts.
func commandNeed(n fleet.Need) pending {
	p := pending{need: need{ID: needID("", n.Kind, n.Key), Kind: n.Kind, Agent: n.Agent, Since: n.Since, Title: n.Title, Text: n.Text}}
	for _, b := range n.Buttons {
		p.Options = append(p.Options, option{Label: b.Label})
	}
	if n.Command != "" {
		p.Words = "Answer in your own words"
	}
	p.settle = func(ctx context.Context, by sender, a answer) (string, error) {
		if n.Command != "" && len(a.Options) == 0 && strings.TrimSpace(a.Text) != "" {
			return by.command(ctx, by.agentOrMaster(n.Agent), hermit.Message{Text: n.Command + " " + a.Text})
		}
		i, err := a.only(len(n.Buttons))
		if err != nil {
			return "", err
		}
		return by.command(ctx, by.agentOrMaster(n.Agent), hermit.Message{Button: n.Buttons[i].Data})
	}
	return p
}

// only returns the one option, of n, that a has chosen.
func (a answer) only(n int) (int, error) {
	if len(a.Options) != 1 || a.Options[0] < 0 || a.Options[0] >= n || a.Text != "" {
		return 0, refuse(http.StatusBadRequest, "give one of its %d options, counted from 0, and no text", n)
	}
	return a.Options[0], nil
}

// needs lists each thing once, though a status may report it as a problem too.
func (v snapshot) needs() []need {
	all := slices.Clone(v.work)
	for _, r := range v.rows {
		all = append(all, r.needs...)
	}
	for _, problem := range v.problems {
		if !slices.ContainsFunc(all, func(p pending) bool { return p.explains(problem) }) {
			title, more, _ := strings.Cut(problem, "\n")
			all = append(all, pending{need: need{ID: needID("", problem), Kind: "problem", Title: title, Code: more}})
		}
	}
	for _, t := range v.tasks {
		if why := cmp.Or(t.Problem, t.Failure); why != "" {
			title := "The task " + t.Name + " has failed"
			if t.Problem != "" {
				title = "The task " + t.Name + " cannot run"
			}
			all = append(all, pending{need: need{ID: needID("", t.Agent, title, why), Kind: "problem", Agent: t.Agent, Since: t.Last, Title: title, Code: why}})
		}
	}

	needs := make([]need, 0, len(all))
	titled := map[string]bool{}
	for _, p := range all {
		if p.Kind != "login" || !titled[p.Title] { // a hold and the agent's state both say it
			needs = append(needs, p.need)
		}
		titled[p.Title] = true
	}
	order := []string{"approval", "question", "run", "worker", "budget", "login", "hold", "set-aside", "problem"}
	slices.SortStableFunc(needs, func(x, y need) int {
		return cmp.Or(cmp.Compare(slices.Index(order, x.Kind), slices.Index(order, y.Kind)), x.Since.Compare(y.Since))
	})
	return needs
}

func (p pending) explains(problem string) bool {
	_, folder, _ := strings.Cut(problem, " set aside: read and then delete what is in ")
	return p.outage != "" && strings.HasSuffix(problem, p.outage) || folder != "" && strings.HasPrefix(p.dir, folder)
}

func (a *api) listNeeds(w http.ResponseWriter, r *http.Request, k Key) error {
	v, err := a.board.look(a.ctx, k)
	if err != nil {
		return err
	}
	needs := v.needs()
	if wantsTree(r) {
		for i := range needs {
			needs[i].Tree = markdown(needs[i].Text)
		}
	}
	return writeJSON(w, needList{needs})
}

func (a *api) answerNeed(w http.ResponseWriter, r *http.Request, k Key) error {
	body, err := readJSON[answer](r)
	if err != nil {
		return err
	}
	id := r.PathValue("id")
	agent, _, _ := strings.Cut(id, "~")
	var needs []pending
	if b, err := a.fleet.Bridge(agent); err == nil {
		needs = deskNeeds(agent, b.Desk())
		defer a.board.touch(agent)
	} else {
		needs = workNeeds(r.Context(), a.wiring)
		defer a.board.wake()
	}
	text, err := "", bridge.ErrSettled
	if i := slices.IndexFunc(needs, func(p pending) bool { return p.ID == id }); i >= 0 {
		text, err = needs[i].settle(r.Context(), a.sender(k), body)
	}
	if errors.Is(err, bridge.ErrSettled) {
		err = refuse(http.StatusConflict, "that no longer waits for an answer: it may have been settled in a chat")
	}
	return writeResult(w, r, text, err)
}

func abridge(text string, most int) string {
	if start := fmt.Sprintf("%.*s", most, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}
