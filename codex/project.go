package codex

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// In a project, Codex reads the project's instructions and not the workspace's,
// so the persona is a message in the thread. As developer_instructions it would
// show in argv, be bounded by its size, and be ignored on a resume.

const (
	personaStart = "<agent_instructions version="
	personaEnd   = "</agent_instructions>\n\n"
	// otherInstructions is read where a project has no file for Codex.
	otherInstructions = "CLAUDE.md"
)

// writable lists what a workspace-write sandbox may write beside Dir and temp.
func (r rights) writable() []string {
	roots := append([]string{}, r.git...)
	if r.writes() {
		roots = append(roots, r.Folders...)
	}
	if r.writes() && r.InProject() {
		roots = append(roots, realPath(r.Agent.Dir()))
	}
	return roots
}

// standingWords are the developer instructions, which alone outlast a compaction.
func (r rights) standingWords() string {
	words := wording(r.Role)
	if !r.InProject() {
		return words
	}
	return strings.TrimSpace(words + "\n\nYour own instructions and memory come in a message tagged agent_instructions. If you see none, read " +
		filepath.Join(r.Agent.Dir(), "AGENTS.md") + " and the files that it names.")
}

// awayFromWorkspace reports whether the instructions in Dir are a repository's
// own, as for an agent with a project, a worker or a run.
func (r rights) awayFromWorkspace() bool {
	return r.Agent == nil || r.InProject() || realPath(r.Dir) != realPath(r.Agent.Dir())
}

// needsOtherInstructions reports whether a folder of the project has
// instructions only under another CLI's name.
func (p plan) needsOtherInstructions() bool {
	return p.awayFromWorkspace() && slices.ContainsFunc(p.instructionFolders()[1:], func(dir string) bool {
		has := func(name string) bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		}
		return has(otherInstructions) && !slices.ContainsFunc(instructionNames(), has)
	})
}

// personaNote returns the message that gives a thread the persona, or "" if the
// model has this version of it in view.
func (p plan) personaNote(rollout string) (string, error) {
	if !p.InProject() {
		return "", nil
	}
	persona, err := p.Agent.Persona(p.cli().Instructions)
	if err != nil {
		return "", err
	}
	persona = strings.ReplaceAll(strings.ToValidUTF8(persona[:min(len(persona), maxPrompt/2)], ""), personaEnd, "")
	sum := sha256.Sum256([]byte(persona))
	start := fmt.Sprintf("%s\"%x\">\n", personaStart, sum[:8])
	last := lastNote(rollout, 0, `"role":"`, func(n note) bool {
		return n.Replacement != nil || n.persona() != ""
	})
	if strings.HasPrefix(last.persona(), start) {
		return "", nil
	}
	return start + "These replace any earlier version.\n\n" + persona + personaEnd, nil
}

// persona returns the part of a message that begins with a persona, or "".
func (n note) persona() string {
	if n.Type != "message" || n.Role == "assistant" {
		return ""
	}
	var parts []inputPart
	_ = json.Unmarshal(n.Content, &parts) // a shape that we do not know is not ours
	for _, part := range parts {
		if _, rest, found := strings.Cut(part.Text, personaStart); found {
			return personaStart + rest
		}
	}
	return ""
}

// withPersona puts a note before a prompt. One that leaves no room for it goes alone.
func withPersona(note, prompt string) string {
	if utf8.RuneCountInString(note)+utf8.RuneCountInString(prompt) > maxPrompt {
		return prompt
	}
	return note + prompt
}

// withoutPersona undoes withPersona.
func withoutPersona(prompt string) string {
	before, note, _ := strings.Cut(prompt, personaStart)
	_, after, found := strings.Cut(note, personaEnd)
	if !found {
		return prompt
	}
	return before + after
}

// givePersona adds the persona to a thread that c has loaded, unless it is there.
func (p plan) givePersona(ctx context.Context, c *client, id string) error {
	if !p.InProject() {
		return nil
	}
	note, err := p.personaNote(findRollout(p.home, id))
	if note == "" {
		return err
	}
	if _, err := call[struct{}](ctx, c, "thread/inject_items", injection(id, "developer", note)); err != nil {
		return fmt.Errorf("give Codex the agent's instructions: %w", err)
	}
	return nil
}

// threadForTerminal returns a thread that has the persona: Resume, or a new one.
// Its id also tells the session from the user's own in that folder.
func (p plan) threadForTerminal(ctx context.Context) (id string, err error) {
	id = p.Resume
	if note, err := p.personaNote(findRollout(p.home, id)); note == "" {
		return id, err
	}
	// An open goal would start a turn, and so would a queued prompt.
	err = p.withClient(ctx, append(p.settings(), "-c", "features.goals=false"), ignore, func(ctx context.Context, c *client) error {
		method := "thread/start"
		params := threadParams{Thread: id, Model: p.Model, Sandbox: "read-only", Developer: p.words.text}
		if id != "" {
			queued, err := hasQueuedPrompt(ctx, c, id)
			if err != nil || queued {
				return err
			}
			method = "thread/resume"
			params.ExcludeTurns = true
			params.Dir = p.Dir
		}
		got, err := call[threadReply](ctx, c, method, params)
		if err != nil {
			return err
		}
		id = got.Thread.ID
		return p.givePersona(ctx, c, id)
	})
	return id, err
}
