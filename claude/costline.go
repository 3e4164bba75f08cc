package claude

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/claude/internal"
)

// unpricedExt ends the name of a file that has a byte for each tool call since the last cost.
const unpricedExt = ".unpriced"

var errNoTranscript = errors.New("the payload names no transcript")

// A costNote is what a conversation had cost at one time.
type costNote struct {
	Time  time.Time `json:"time"`
	Total float64   `json:"total_usd"`
}

func costPath(transcript string) string {
	return filepath.Join(sidecar(transcript), ownPrefix+"cost.log")
}

// NoteCost stores a conversation's total cost beside its transcript, for [Host.Tail].
// The hook cost-line calls it with what the CLI gives to its status line.
func NoteCost(transcript string, total float64) error {
	if filepath.Ext(transcript) != transcriptExt {
		return errNoTranscript
	}
	path := costPath(transcript)
	defer os.Remove(path + unpricedExt)
	if total == lastCost(path) { // also of a session with no prompt yet, which is to have no files
		return nil
	}
	line, err := json.Marshal(costNote{time.Now(), total})
	if err != nil {
		return err
	}
	return appendTo(path, append(line, '\n'))
}

// AwaitCost is for the hook cost-line to call before each tool. The CLI runs its status
// line only in a lull, so after a few calls with none it makes one, of up to a second.
func AwaitCost(transcript string) error {
	const calls, patience = 3, time.Second
	if filepath.Ext(transcript) != transcriptExt {
		return errNoTranscript
	}
	path := costPath(transcript) + unpricedExt
	if err := appendTo(path, []byte{'.'}); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() >= calls {
		defer os.Remove(path)
		for end := time.Now().Add(patience); isRegular(path) && time.Now().Before(end); {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

func appendTo(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// lastCost is 0 if none is stored.
func lastCost(path string) float64 {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd) // at worst a total is stored twice
	var last costNote
	for line := range linesBackward(f, size) {
		if json.Unmarshal(line, &last) == nil {
			break
		}
	}
	return last.Total
}

// addCostLine makes the hook cost-line the status line, which alone is told the cost
// while the interface runs. The user's own line still shows.
func (p *plan) addCostLine(settings *internal.Document) {
	if !p.host.CostLine || len(p.host.HookCommand) == 0 {
		return
	}
	hook := slices.Concat(p.host.HookCommand, []string{"cost-line"})
	var words []string
	for _, word := range hook {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	command := strings.Join(words, " ")
	if theirs := p.statusLine(); theirs != "" {
		command = `given=$(cat); printf '%s\n' "$given" | ` + command + `; printf '%s\n' "$given" | (` + theirs + "\n)"
	}
	settings.Extend([]hookEntry{{Hooks: []hookHandler{{"command", hook[0], hook[1:]}}}}, "hooks", "PreToolUse")
	settings.Set("command", "statusLine", "type")
	settings.Set(command, "statusLine", "command")
}

// statusLine returns the command in the user's own settings. A project's is left out,
// since ours would run it whether or not the project is trusted.
func (p *plan) statusLine() (command string) {
	_, given := cutFlag(p.host.Args, "--settings")
	for _, source := range append([]string{filepath.Join(p.store.dir, "settings.json")}, given...) {
		if settings, err := p.userSettings([]string{source}); err == nil {
			_ = json.Unmarshal(settings.Get("statusLine", "command"), &command) // most have none
		}
	}
	return command
}
