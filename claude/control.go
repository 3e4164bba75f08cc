package claude

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// A control is our request to the CLI. Each subtype has a few of the fields.
type control struct {
	Subtype string `json:"subtype"`

	// initialize. Without SpareTasks, an interrupt also ends background sub-agents.
	SpareTasks bool                      `json:"perTaskStopAffordance,omitempty"`
	Hooks      map[string][]hookCallback `json:"hooks,omitempty"`
	// cancel_async_message
	Message string `json:"message_uuid,omitempty"`
	// set_model
	Model string `json:"model,omitempty"`
	// get_usage. Without Brief, the CLI reads through all recent transcripts.
	Brief bool `json:"skip_behaviors,omitempty"`
}

// A hookCallback is a hook that the CLI runs by a request to us.
type hookCallback struct {
	Matcher string   `json:"matcher"`
	IDs     []string `json:"hookCallbackIds"`
}

func (c control) line(id string) []byte {
	body, _ := json.Marshal(c) // no field can fail
	return fmt.Appendf(nil, `{"type":"control_request","request_id":%q,"request":%s}`, id, body)
}

// A reply is the CLI's answer to a control.
type reply struct {
	ID       string `json:"request_id"`
	Subtype  string `json:"subtype"`
	Error    string `json:"error"`
	Code     string `json:"error_code"`
	Response struct {
		// initialize
		Models   []struct{ Value string }
		Commands []listedCommand
		// get_usage
		Session struct {
			Totals modelTotals `json:"model_usage"`
		}
		// get_settings
		Errors    []struct{ File, Path, Message string }
		Effective struct {
			Env struct {
				Model string `json:"ANTHROPIC_MODEL"`
			}
		}
	} `json:"response"`
}

func (r reply) err() error {
	switch {
	case r.Subtype != "error":
		return nil
	case r.Code == "not_found":
		return fmt.Errorf("%w: %s", hermit.ErrUnknownModel, strings.TrimSuffix(strings.TrimPrefix(r.Error, "Model '"), "' not found"))
	}
	return fmt.Errorf("refused by Claude Code: %s", r.Error)
}
