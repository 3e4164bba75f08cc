package web

import (
	"net/http"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func (a *api) listAgents(w http.ResponseWriter, _ *http.Request, k Key) error {
	v, err := a.board.look(a.ctx, k)
	if err != nil {
		return err
	}
	list := agentList{Agents: make([]agentLine, len(v.rows)), Paused: v.paused}
	for i, row := range v.rows {
		list.Agents[i] = row.line
	}
	return writeJSON(w, list)
}

func (a *api) showAgent(w http.ResponseWriter, r *http.Request, _ Key) error {
	row, found, err := a.board.lookAt(a.ctx, r.PathValue("agent"))
	if err != nil {
		return err
	}
	if !found {
		return noAgent(r.PathValue("agent"))
	}
	return writeJSON(w, row.line)
}

// command serves a chat command, for the route's agent or else through the master.
func (a *api) command(name string) handler {
	return func(w http.ResponseWriter, r *http.Request, k Key) error {
		agent := r.PathValue("agent")
		if agent == "" {
			agent = a.fleet.Master()
		}
		text, err := a.sender(k).command(r.Context(), agent, hermit.Message{Text: name})
		return writeResult(w, r, text, err)
	}
}

// operation serves one that another part offers on the fleet's socket.
func (a *api) operation(name string) handler {
	return func(w http.ResponseWriter, r *http.Request, _ Key) error {
		b, err := a.served(r.PathValue("agent"))
		if err != nil {
			return err
		}
		op := a.wiring.Ops[name]
		if op == nil {
			return refuse(http.StatusNotImplemented, "this fleet has no part that can %s an agent", name)
		}
		defer a.board.touch(b.Agent.Name)
		text, err := op(r.Context(), local.Call{Op: name, Agent: b.Agent.Name})
		if err != nil {
			return refusal{http.StatusConflict, err}
		}
		return writeResult(w, r, text, nil)
	}
}

func (a *api) pauseAgent(w http.ResponseWriter, r *http.Request, _ Key) error {
	b, err := a.served(r.PathValue("agent"))
	if err != nil {
		return err
	}
	if b.AsideOnly {
		return refuse(http.StatusConflict, "%s runs in a pane, where the fleet cannot hold its messages", b.Agent.Name)
	}
	return writeResult(w, r, b.Agent.Name+" is paused. A running turn finishes, and messages are kept.", b.Desk().Pause())
}

func (a *api) resumeAgent(w http.ResponseWriter, r *http.Request, _ Key) error {
	b, err := a.served(r.PathValue("agent"))
	if err != nil {
		return err
	}
	text := b.Agent.Name + " goes on."
	switch alone, all := b.Desk().Paused(); {
	case all:
		text = b.Agent.Name + " still waits, since the whole fleet is paused."
	case !alone:
		text = b.Agent.Name + " was not paused."
	}
	return writeResult(w, r, text, b.Desk().Resume())
}

func conversations(r *http.Request, b *bridge.Bridge) ([]hermit.Conversation, error) {
	if b.Archive == nil {
		return []hermit.Conversation{}, nil
	}
	all, err := b.Agent.Conversations(r.Context(), b.Archive)
	if len(all) > 0 { // one that cannot be read does not hide the rest
		return all, nil
	}
	return []hermit.Conversation{}, err
}

func (a *api) listConversations(w http.ResponseWriter, r *http.Request, _ Key) error {
	b, err := a.served(r.PathValue("agent"))
	if err != nil {
		return err
	}
	all, err := conversations(r, b)
	if err != nil {
		return err
	}
	return writeJSON(w, conversationList{all})
}

func (a *api) goToConversation(w http.ResponseWriter, r *http.Request, k Key) error {
	b, err := a.served(r.PathValue("agent"))
	if err != nil {
		return err
	}
	all, err := conversations(r, b)
	if err != nil {
		return err
	}
	id := r.PathValue("id")
	if !slices.ContainsFunc(all, func(c hermit.Conversation) bool { return c.ID == id }) {
		return refuse(http.StatusNotFound, "%s has no such conversation now", b.Agent.Name)
	}
	return a.command("/sessions "+id)(w, r, k)
}
