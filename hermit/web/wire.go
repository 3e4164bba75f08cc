package web

import (
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
)

// This file is the JSON of /api, which docs/api.md describes. Scripts rely on it,
// so a field keeps its name and meaning. A Tree is the text beside it as parsed
// Markdown, and is there only if the request had ?tree=1.

// An agentList answers GET /api/agents.
type agentList struct {
	Agents []agentLine `json:"agents"`
	// Paused says that /pause holds the whole fleet.
	Paused bool `json:"paused"`
}

// An agentLine answers GET /api/agents/{agent}.
type agentLine struct {
	status.Agent
	// Tool is a line about the tool call that is running.
	Tool string `json:"tool,omitempty"`
	// Paused says that this agent alone is paused.
	Paused bool `json:"paused"`
	// Remote says that it is another machine's.
	Remote bool `json:"remote,omitempty"`
}

// A result answers a request that acts, with a sentence for the person.
type result struct {
	Text string `json:"text"`
	Tree []node `json:"tree,omitempty"`
}

// A sendRequest is the body of POST /api/agents/{agent}/messages and /chat.
type sendRequest struct {
	Text string `json:"text"`
	// Key makes a repeated request count once. The header Idempotency-Key does too.
	Key string `json:"key,omitempty"`
	// Mode is for /messages: "wait", which is the default, "stream" or "detach".
	Mode string `json:"mode,omitempty"`
	// Files are the IDs of uploads.
	Files []string `json:"files,omitempty"`
	// Button, for /chat, is the data of a button that was tapped.
	Button string `json:"button,omitempty"`
	// Queue, for /chat, waits for a turn of its own and does not steer.
	Queue bool `json:"queue,omitempty"`
}

// A receipt says what has become of a message.
type receipt struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// State is "accepted" until it is "answered" or "failed".
	State string `json:"state"`
	// Text is the answer, or why there is none.
	Text string `json:"text,omitempty"`
	// Notices are what came before: the agent's words on the way, why it waited.
	Notices []string `json:"notices,omitempty"`
}

// An upload answers POST /api/agents/{agent}/files.
type upload struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// A conversationList answers GET /api/agents/{agent}/conversations, latest first.
type conversationList struct {
	Conversations []hermit.Conversation `json:"conversations"`
}

// An entryPage answers GET /api/agents/{agent}/entries, oldest first.
type entryPage struct {
	Entries []entry `json:"entries"`
	// More says that there are others beyond these, in the direction that was asked for.
	More bool `json:"more"`
	// Waiting are the messages that no turn has taken yet, and Drafts what the
	// model is writing. Only the latest page has them.
	Waiting []waitingMessage `json:"waiting,omitempty"`
	Drafts  []journal.Delta  `json:"drafts,omitempty"`
}

type entry struct {
	journal.Entry
	Tree []node `json:"tree,omitempty"`
	// Downloads has one for each of Files.
	Downloads []download `json:"downloads,omitempty"`
}

type download struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

type waitingMessage struct {
	// ID will be the Asker.Message of its entry.
	ID    string    `json:"id"`
	Time  time.Time `json:"time,omitzero"`
	Text  string    `json:"text"`
	Files []string  `json:"files,omitempty"`
}

// A needList answers GET /api/needs, most pressing first.
type needList struct {
	Needs []need `json:"needs"`
}

// A need is something that waits for the owner.
type need struct {
	// ID stays the same for as long as it waits.
	ID string `json:"id"`
	// Kind is question, approval, run, worker, budget, login, hold, set-aside or problem.
	Kind  string    `json:"kind"`
	Agent string    `json:"agent,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Title is one plain line, and Text is Markdown.
	Title string `json:"title"`
	Text  string `json:"text,omitempty"`
	Tree  []node `json:"tree,omitempty"`
	// Code is to be shown as it is: a command, a diff, a message. Syntax is "sh",
	// "diff", "markdown" or empty.
	Code   string `json:"code,omitempty"`
	Syntax string `json:"syntax,omitempty"`
	// Options are the answers on offer, and Multiple allows more than one.
	Options  []option `json:"options,omitempty"`
	Multiple bool     `json:"multiple,omitempty"`
	// Words, unless empty, says that text is an answer too, and what it will do.
	Words string `json:"words,omitempty"`
}

type option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// An answer is the body of POST /api/needs/{id}.
type answer struct {
	// Options are indexes into the need's.
	Options []int  `json:"options,omitempty"`
	Text    string `json:"text,omitempty"`
}

// A usageReport answers GET /api/usage.
type usageReport struct {
	// Days are all those that were asked for, oldest first, as "2006-01-02".
	Days   []string        `json:"days"`
	Totals []journal.Total `json:"totals"`
	// Missing says which machines' totals are left out, and why.
	Missing []string     `json:"missing,omitempty"`
	Budgets []budgetLine `json:"budgets"`
	Windows []planWindow `json:"windows"`
}

type budgetLine struct {
	// Agent is empty for the fleet's budget.
	Agent string `json:"agent"`
	// Period is "day" or "month", and Unit "usd" or "tokens".
	Period string `json:"period"`
	Unit   string `json:"unit"`
	// Limit includes what the owner has allowed beyond the settings until Reset.
	Limit float64   `json:"limit"`
	Spent float64   `json:"spent"`
	Reset time.Time `json:"reset"`
}

type planWindow struct {
	Account string `json:"account"`
	// Minutes is its length, or 0 if the CLI did not say.
	Minutes int `json:"minutes"`
	// Used is from 0 to 1.
	Used  float64   `json:"used"`
	Reset time.Time `json:"reset,omitzero"`
}

// A taskList answers GET /api/schedule.
type taskList struct {
	Tasks []schedule.Entry `json:"tasks"`
}

// A taskRequest is the body of POST /api/schedule/run.
type taskRequest struct {
	Agent string `json:"agent"`
	Task  string `json:"task"`
}

type removal struct {
	Agent string `json:"agent"`
}

type change struct {
	What string `json:"what"`
}

// The names of the server-sent events, and their data.
const (
	eventReady   = "ready"   // {}: from now on nothing is missed
	eventAgent   = "agent"   // an agentLine that is new or has changed
	eventRemoved = "removed" // {"agent": NAME}
	eventChanged = "changed" // {"what": "needs", "schedule", "usage" or "agents"}: fetch that again
	eventEntry   = "entry"   // an entry
	eventDelta   = "delta"   // a journal.Delta
	eventRetract = "retract" // a journal.Delta with no text: the model gave up that message
	eventReload  = "reload"  // {}: events were missed, so fetch everything again
	eventNotice  = "notice"  // a result, in a streamed send: why the message waits, or the like
	eventReceipt = "receipt" // a receipt, in a streamed send: the first event and the last
)
