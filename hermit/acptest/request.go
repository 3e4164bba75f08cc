package acptest

import "strings"

// A Request is one call of the model. It holds the whole conversation so far.
type Request struct {
	Model string
	// System is all that the CLI itself told the model, GEMINI.md or AGENTS.md included.
	System string
	// Prompts are what the user said, oldest first. Prompt is the last of them.
	Prompts []string
	Prompt  string
	// Tools are the names of the tools on offer.
	Tools []string
	// ToolResults holds what the tools have returned since Prompt.
	ToolResults []string
	// Images counts the pictures in the prompts.
	Images int
	// Body is the request as it was sent.
	Body string

	// aside says that the CLI asks for its own ends.
	aside bool
}

// A place says which reply a request asks for. A retry has the same.
type place struct {
	prompts string
	step    int
}

// addUser takes the texts of one message in the user's name.
func (r *Request) addUser(texts []string) {
	var said []string
	for _, text := range texts {
		if fromCLI(text) {
			r.System += "\n" + text
		} else if text != "" {
			said = append(said, text)
		}
	}
	if len(said) == 0 {
		return
	}
	r.Prompt = strings.Join(said, "\n")
	r.Prompts = append(r.Prompts, r.Prompt)
	r.ToolResults = nil
}

// fromCLI recognises what a CLI adds in the user's name.
func fromCLI(text string) bool {
	for _, mark := range []string{"<session_context>", "<system-reminder>", "[System: ", "System: "} {
		if strings.HasPrefix(strings.TrimSpace(text), mark) {
			return true
		}
	}
	return false
}
