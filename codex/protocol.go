package codex

import "encoding/json"

// The parts of the app server's protocol that we use.

// An inputPart is text or a picture for the model.
type inputPart struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	Path string `json:"path,omitempty"`
}

func inputParts(text string, images []string) []inputPart {
	parts := []inputPart{{Type: "text", Text: text}}
	for _, path := range images {
		parts = append(parts, inputPart{Type: "localImage", Path: path})
	}
	return parts
}

// threadParams start or resume a thread.
type threadParams struct {
	Thread       string   `json:"threadId,omitempty"`
	Dir          string   `json:"cwd,omitempty"`
	Roots        []string `json:"runtimeWorkspaceRoots,omitempty"`
	Model        string   `json:"model,omitempty"`
	Provider     string   `json:"modelProvider,omitempty"`
	Sandbox      string   `json:"sandbox,omitempty"`
	Approval     string   `json:"approvalPolicy,omitempty"`
	Reviewer     string   `json:"approvalsReviewer,omitempty"`
	ExcludeTurns bool     `json:"excludeTurns,omitempty"`
	Ephemeral    bool     `json:"ephemeral,omitempty"`
	Instructions string   `json:"baseInstructions,omitempty"`
	Developer    string   `json:"developerInstructions,omitempty"`
	// Servers are settings, by their dotted keys.
	Servers map[string]mcpServer `json:"config,omitempty"`
}

// A threadReply says what a thread really got.
type threadReply struct {
	Thread                            struct{ ID string }
	Cwd                               string
	ApprovalPolicy, ApprovalsReviewer string
	Sandbox                           struct {
		Type            string
		NetworkAccess   bool
		WritableRoots   []string
		ExcludeSlashTmp bool
	}
}

type configReply struct {
	Config struct {
		Model     string
		Provider  string `json:"model_provider"`
		Agents    struct{ Enabled *bool }
		Developer string `json:"developer_instructions"`
	}
	// Origins say which layer of settings a value is from.
	Origins struct {
		Developer struct{ Name struct{ Type string } } `json:"developer_instructions"`
	}
}

type modelsParams struct {
	Hidden bool   `json:"includeHidden"`
	Cursor string `json:"cursor,omitempty"`
}

type modelsReply struct {
	Data       []model
	NextCursor string
}

type model struct {
	Model             string
	IsDefault, Hidden bool
}

// turnParams serve each call on a thread that is open.
type turnParams struct {
	Thread   string        `json:"threadId"`
	Turn     string        `json:"turnId,omitempty"`
	Expected string        `json:"expectedTurnId,omitempty"`
	Message  string        `json:"clientUserMessageId,omitempty"`
	Input    []inputPart   `json:"input,omitzero"`
	Model    string        `json:"model,omitempty"`
	Items    []historyItem `json:"items,omitempty"`
	Process  string        `json:"processId,omitempty"`
}

type historyItem struct {
	Type    string      `json:"type"`
	Role    string      `json:"role"`
	Content []inputPart `json:"content"`
}

// injection adds a message to a thread's history without starting a turn. In a
// turn, the model has it at its next step.
func injection(thread, role, text string) turnParams {
	return turnParams{Thread: thread, Items: []historyItem{{"message", role, []inputPart{{Type: "input_text", Text: text}}}}}
}

type turnState struct {
	ID, Status string
	Error      turnError
}

// A goal keeps a thread at work, in turns that Codex begins.
type goal struct {
	Objective string
	CreatedAt int64
}

// A terminal is a command that is still running.
type terminal struct{ ItemID, ProcessID, Command string }

type terminalsReply struct{ Data []terminal }

// A notification has the fields of each that we read.
type notification struct {
	ThreadID, TurnID string
	Turn             turnState
	Item             item
	ItemID, Delta    string
	TokenUsage       struct{ Total, Last serverTokens }
	RateLimits       rateLimits
	Goal             goal
	Error            turnError
	WillRetry        bool
	Message, Summary string
	RequestID        json.RawMessage
}
