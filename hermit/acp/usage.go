package acp

import (
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A meter counts what a turn uses. The protocol has tokens only in the reply to a
// prompt, and cost only as the conversation's total.
type meter struct {
	model string
	// replied is what the replies have said, and estimated stands in for the next.
	replied   session.Count
	estimated hermit.Usage
	// before is the conversation's cost as the turn began, or nil if that is unknown.
	before *float64
	cost   float64
	// besides is what a dialect has found that the replies leave out.
	besides session.Count
	// exact, once a dialect has set it, takes the place of all those.
	exact    session.Count
	reported hermit.Usage
}

func (m *meter) count() session.Count {
	if m.exact != nil {
		return m.exact
	}
	return m.replied.Plus(m.besides).Plus(session.Count{m.model: m.estimated.Add(hermit.Usage{Cost: m.cost})})
}

// report gives the count as an event, if it has changed.
func (m *meter) report(out *session.Output) {
	if count := m.count(); count.Total() != m.reported {
		m.reported = count.Total()
		out.Emit(count.Event(m.model))
	}
}

func (m *meter) noteCost(total float64) {
	if m.before == nil { // the conversation was resumed, so this is mostly the past
		m.before = &total
	}
	m.cost = max(0, total-*m.before)
}

// noteReply takes the figures of a reply. One that was cancelled or failed has none.
func (m *meter) noteReply(reply sdk.PromptResponse) {
	if reply.Usage == nil {
		return
	}
	// Gemini CLI names the models. It splits neither cached nor thinking tokens among them.
	var quota struct {
		Models []struct {
			Model  string
			Tokens struct {
				Input  int64 `json:"input_tokens"`
				Output int64 `json:"output_tokens"`
			} `json:"token_count"`
		} `json:"model_usage"`
	}
	_ = json.Unmarshal(reply.Meta["quota"], &quota) // other programs have none
	var named session.Count
	for _, part := range quota.Models {
		named = named.Plus(session.Count{part.Model: {Input: part.Tokens.Input, Output: part.Tokens.Output}})
		m.model = part.Model
	}
	m.replied = m.replied.Plus(named).Plus(session.Count{m.model: tokens(reply.Usage).Since(named.Total())})
	m.estimated = hermit.Usage{}
}

// tokens converts a count. Programs differ on whether the input includes what was
// cached, and the total tells.
func tokens(u *sdk.Usage) hermit.Usage {
	usage := hermit.Usage{Input: u.InputTokens, Cached: value(u.CachedReadTokens), Output: u.OutputTokens + value(u.ThoughtTokens)}
	if whole := usage.Input + usage.Cached + value(u.CachedWriteTokens); u.TotalTokens >= whole+u.OutputTokens {
		usage.Input = whole
	}
	return usage
}

// dollars returns the conversation's cost, if an update has it.
func dollars(u *sdk.SessionUsageUpdate) (total float64, ok bool) {
	if u == nil || u.Cost == nil || u.Cost.Currency != "USD" {
		return 0, false
	}
	return u.Cost.Amount, true
}
