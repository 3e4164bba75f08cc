package codex

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Spec.Instructions go in Codex's one developer_instructions setting, after the
// role's wording and the user's own. Codex reads that only for a new thread and
// at a compaction, so a thread that has another version is also sent a message.

// versionMark starts the last line of the instructions, by which a rollout shows
// the version. It comes last so that their text cannot imitate it.
const versionMark = "\n</session_instructions version="

// instructionsMessage returns text as the model gets it. The empty text withdraws
// the earlier ones.
func instructionsMessage(text string) string {
	intro := "These replace any earlier session_instructions.\n\n"
	if text == "" {
		intro = "The earlier session_instructions no longer apply."
	}
	return "<session_instructions>\n" + intro + strings.ToValidUTF8(text, "\ufffd") + versionMark + version(text)
}

// version is what follows versionMark.
func version(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf(`"%x">`, sum[:8])
}

// developerWords are the whole of developer_instructions for a session that has
// Spec.Instructions, and otherwise empty.
type developerWords struct {
	text string
	// outranked says that a profile cannot give them, since settings of a higher
	// rank have developer_instructions too.
	outranked bool
}

// readWords asks Codex for the user's own, since only it knows which files count.
// c must have been started without the role's wording.
func (p plan) readWords(ctx context.Context, c *client) (developerWords, error) {
	if p.Instructions == "" {
		return developerWords{}, nil
	}
	got, err := call[configReply](ctx, c, "config/read", threadParams{Dir: p.Dir})
	if err != nil {
		return developerWords{}, err
	}
	parts := []string{p.standingWords(), got.Config.Developer, instructionsMessage(p.Instructions)}
	return developerWords{
		text:      strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"),
		outranked: !slices.Contains([]string{"", "user", "system"}, got.Origins.Developer.Name.Type),
	}, nil
}

func (w developerWords) checkProfile() error {
	if w.outranked {
		return fmt.Errorf("the developer_instructions of the project's or the organisation's Codex settings would replace Spec.Instructions: "+
			"remove them, or use the protocol %s (%w)", AppServer, errors.ErrUnsupported)
	}
	return nil
}

// hasStaleInstructions reports whether the model would go on with other
// instructions than the session's.
func (p plan) hasStaleInstructions(id string) bool {
	h, err := openHistory(findRollout(p.home, id))
	if err != nil {
		return false
	}
	defer h.close()
	heard := version("")
	for line := range hermit.Lines(h.from(0)) {
		if !bytes.Contains(line, []byte(`"role":"developer"`)) && !bytes.Contains(line, []byte(`"replacement_history"`)) {
			continue
		}
		n := parseRecord(line).Payload
		var messages []note
		if json.Unmarshal(n.Replacement, &messages) != nil {
			messages = []note{n}
		} else { // a compaction, after which the model has only these
			heard = version("")
		}
		for _, m := range messages {
			if m.Type != "message" || m.Role != "developer" {
				continue
			}
			var parts []inputPart
			_ = json.Unmarshal(m.Content, &parts) // a shape that we do not know is not ours
			for _, part := range parts {
				if at := len(part.Text) - len(heard); at > 0 && strings.HasSuffix(part.Text[:at], versionMark) {
					heard = part.Text[at:]
				}
			}
		}
	}
	return heard != version(p.Instructions)
}
