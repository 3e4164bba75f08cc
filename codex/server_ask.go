package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// questions are the server's requests that wait for a person, by their id. The
// server's lock guards them.
type questions map[string]context.CancelFunc

// answer replies to a request in the background. patch is the edit that it is
// about, if any.
func (q questions) answer(s *server, m message, patch []change) {
	ctx, cancel := context.WithCancel(context.Background())
	q[string(m.ID)] = cancel
	go func() {
		defer cancel()
		reply := message{ID: m.ID, Result: asker{s, ctx}.result(m, patch)}
		if reply.Result == nil {
			reply.Error = &refusal{Code: methodNotFound, Message: "no one can answer " + m.Method + " here"}
		}
		s.change(func() {
			if _, open := q[string(m.ID)]; open {
				delete(q, string(m.ID))
				s.client.Send(toJSON(reply))
			}
		})
	}()
}

func (q questions) withdraw(id json.RawMessage) {
	if cancel := q[string(id)]; cancel != nil {
		cancel()
	}
	delete(q, string(id))
}

func (q questions) withdrawAll() {
	for _, cancel := range q {
		cancel()
	}
	clear(q)
}

// An asker puts one request to the person.
type asker struct {
	server *server
	// ctx ends when the server no longer wants the answer.
	ctx context.Context
}

// result returns nil for a request that we do not serve. No answer outlasts its
// request: the longer grants that Codex offers would be written to its settings.
func (a asker) result(m message, patch []change) json.RawMessage {
	var r approval
	if json.Unmarshal(m.Params, &r) != nil {
		return nil // no one may allow what we could not read
	}
	r.params = m.Params
	switch m.Method {
	case "item/commandExecution/requestApproval":
		return decision(a.allows(r.ThreadID, r.commandQuestion()))
	case "item/fileChange/requestApproval":
		return decision(len(patch) > 0 && a.allows(r.ThreadID, r.patchQuestion(patch)))
	case "mcpServer/elicitation/request":
		if r.Meta.Kind == "mcp_tool_call" && a.allows(r.ThreadID, r.toolQuestion()) {
			return json.RawMessage(`{"action":"accept","content":{}}`)
		}
		return json.RawMessage(`{"action":"decline"}`)
	case "item/tool/requestUserInput":
		return a.answers(m.Params)
	}
	return nil
}

func decision(allowed bool) json.RawMessage {
	if allowed {
		return json.RawMessage(`{"decision":"accept"}`)
	}
	return json.RawMessage(`{"decision":"decline"}`)
}

func (a asker) allows(thread string, q hermit.Question) bool {
	if !a.server.mayAsk() {
		return false
	}
	choice, err := a.server.Ask(a.ctx, q)
	if err == nil && slices.Equal(choice.Options, []int{0}) {
		return true
	}
	words := strings.TrimSpace(choice.Text)
	if err != nil {
		words = err.Error()
	}
	if words != "" && a.ctx.Err() == nil {
		// A decline has no room for words. If they are lost, it is still a decline.
		_ = a.server.tell(a.ctx, thread, "That call was not allowed: "+words)
	}
	return false
}

func (a asker) answers(params json.RawMessage) json.RawMessage {
	var asked struct {
		Questions []struct {
			ID, Header, Question string
			Options              []hermit.Option
		}
	}
	if a.server.Ask == nil || json.Unmarshal(params, &asked) != nil {
		return nil
	}
	type answer struct {
		Answers []string `json:"answers"`
	}
	reply := struct {
		Answers map[string]answer `json:"answers"`
	}{map[string]answer{}}
	for _, q := range asked.Questions {
		choice, err := a.server.Ask(a.ctx, hermit.Question{Text: cmp.Or(q.Question, q.Header), Options: q.Options})
		if err != nil { // whoever did not answer this one is not asked the rest
			reply.Answers[q.ID] = answer{[]string{"No answer: " + err.Error()}}
			break
		}
		chosen := []string{}
		for _, i := range choice.Options {
			if 0 <= i && i < len(q.Options) {
				chosen = append(chosen, q.Options[i].Label)
			}
		}
		if choice.Text != "" {
			chosen = append(chosen, choice.Text)
		}
		reply.Answers[q.ID] = answer{chosen}
	}
	return toJSON(reply)
}
