package hermit

// An Asker says who began a turn, and through what. Hosts ignore it: it is for
// middleware, such as a journal.
type Asker struct {
	// Source is empty if the caller of Turn did not say.
	Source Source `json:"source,omitempty"`
	// Name is that of the scheduled task, the worker or the run.
	Name string `json:"name,omitempty"`
	// Chat, From and Message, an ID, are those of the message behind the turn.
	Chat    Chat   `json:"chat,omitzero"`
	From    Sender `json:"from,omitzero"`
	Message string `json:"message,omitempty"`
}

// A Source is a kind of thing that begins turns.
type Source string

// The sources. Later releases may add more.
const (
	FromChat     Source = "chat"     // a person on a chat service, such as Telegram
	FromTerminal Source = "terminal" // a person or a script on this machine
	FromWeb      Source = "web"      // the owner, on the page
	FromOutside  Source = "outside"  // a script with a token, such as a webhook
	FromAgent    Source = "agent"    // another agent
	FromSchedule Source = "schedule" // a scheduled prompt
	FromItself   Source = "itself"   // the agent, after a job or a timer of its own, or at its first run
	FromWorker   Source = "worker"   // a worker's turn
	FromRun      Source = "run"      // a step of a coordinator's run
)

// Asker says who sent m. A person's channel is a chat service unless its name is
// "local" or "send-detached", which are the terminal's, "web" or "api".
func (m Message) Asker() Asker {
	a := Asker{Source: FromChat, Chat: m.Chat, From: m.From, Message: m.ID}
	switch {
	case m.Task != nil:
		a.Source = FromSchedule
		a.Name = m.Task.Name
	case m.From.Agent != "":
		a.Source = FromAgent
	case m.Chat.Channel == "local" || m.Chat.Channel == "send-detached":
		a.Source = FromTerminal
	case m.Chat.Channel == "web":
		a.Source = FromWeb
	case m.Chat.Channel == "api":
		a.Source = FromOutside
	}
	return a
}
