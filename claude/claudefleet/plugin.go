package claudefleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/joho/godotenv"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

const tokenVar = "TELEGRAM_BOT_TOKEN"

// An agent is a member of a fleet, as the plugin sees it.
type agent struct {
	Config fleet.Config
	Member fleet.Member
}

// A plugin is the folder in which Claude's Telegram plugin keeps one bot.
type plugin string

// localEnv is what create-hermit-agent puts in settings.local.json. Claude sets
// it over the environment that we give.
type localEnv struct {
	Token    string `json:"TELEGRAM_BOT_TOKEN"`
	StateDir string `json:"TELEGRAM_STATE_DIR"`
}

func (a agent) localSettings() localEnv {
	var settings struct{ Env localEnv }
	if !a.Member.Agent.Sandboxed {
		data, _ := a.Member.Agent.ReadFile(".claude/settings.local.json")
		_ = json.Unmarshal(withoutBOM(data), &settings) // Claude names a broken file itself
	}
	return settings.Env
}

func (a agent) plugin() plugin {
	if dir := a.localSettings().StateDir; filepath.IsAbs(dir) {
		return plugin(dir)
	}
	home, _ := os.UserHomeDir() // without one, Claude does not start
	return plugin(filepath.Join(home, ".claude", "channels", "telegram-"+a.Member.Agent.Name))
}

// madeForPlugin reports whether create-hermit-agent gave a bare workspace its bot.
func (a agent) madeForPlugin() bool {
	if a.localSettings().StateDir != "" {
		return true
	}
	ledger, _ := a.Member.Agent.Ledger() // one that a fleet has served is in it
	return len(ledger) == 0 && a.plugin().token() != ""
}

// token returns the token of the bot that the agent's plugin holds, or "".
func (a agent) token() (string, error) {
	own, err := a.Config.Root.Token(a.Member.Agent.Name)
	if !a.Member.Bare { // the folder may be that of a namesake in another root
		return own, err
	}
	return cmp.Or(own, a.localSettings().Token, a.plugin().token()), err
}

// preparePlugin gives the plugin the fleet's token and allow-list for the
// agent, and reports whether it has a bot.
func (a agent) preparePlugin() (hasBot bool, err error) {
	token, err := a.token()
	if err != nil || token == "" {
		return false, err
	}
	if own, _ := a.Config.Root.Token(a.Member.Agent.Name); own == "" {
		return true, nil // its files are its user's
	}
	m, err := a.Config.Member(a.Member.Agent.Name) // the list may have changed since
	if err != nil {
		return false, err
	}
	if m.Allow == nil {
		settings, err := a.Config.Settings()
		if err != nil {
			return false, err
		}
		m.Allow = settings.Allow
	}
	p := a.plugin()
	return true, errors.Join(p.setToken(token), p.setAllow(m.Allow))
}

func (p plugin) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(string(p), name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return withoutBOM(data), err
}

func (p plugin) token() string {
	data, _ := p.read(".env")
	values, _ := godotenv.UnmarshalBytes(data)
	return values[tokenVar]
}

// setToken writes no quotes, which the plugin would take for part of the token.
func (p plugin) setToken(token string) error {
	old, err := p.read(".env")
	content := []byte(tokenVar + "=" + token + "\n")
	if err != nil || slices.ContainsFunc(slices.Collect(bytes.Lines(old)), func(line []byte) bool { return bytes.Equal(line, content) }) {
		return err
	}
	for line := range bytes.Lines(old) {
		if !bytes.HasPrefix(bytes.TrimPrefix(line, []byte("export ")), []byte(tokenVar+"=")) {
			content = append(content, line...)
		}
	}
	return hermit.WriteFile(filepath.Join(string(p), ".env"), content)
}

// setAllow makes allow the plugin's list, and keeps its groups and all else.
// With no list, the plugin's own pairing stands.
func (p plugin) setAllow(allow []fleet.UserID) error {
	path := filepath.Join(string(p), "access.json")
	data, err := p.read("access.json")
	if err != nil || allow == nil {
		return err
	}
	access := map[string]json.RawMessage{
		"dmPolicy": json.RawMessage(`"allowlist"`), "groups": json.RawMessage("{}"), "pending": json.RawMessage("{}"),
	}
	if len(data) > 0 {
		var old map[string]json.RawMessage
		if err := json.Unmarshal(data, &old); err != nil {
			return fmt.Errorf("%s: %w: mend or remove it", path, err)
		}
		var listed []fleet.UserID
		if json.Unmarshal(old["allowFrom"], &listed) == nil && slices.Equal(listed, allow) {
			return nil
		}
		maps.Copy(access, old)
	}
	access["allowFrom"], _ = json.Marshal(allow) // strings cannot fail
	if data, err = json.MarshalIndent(access, "", "  "); err != nil {
		return err
	}
	return hermit.WriteFile(path, append(data, '\n'))
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }
