package adopt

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
	"strconv"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/telegram"
)

const (
	tokenVar    = "TELEGRAM_BOT_TOKEN"
	chatVar     = "TELEGRAM_CHAT_ID"
	stateDirVar = "TELEGRAM_STATE_DIR"

	localSettings = ".claude/settings.local.json"
	threadFile    = "state/thread.txt"
	offsetFile    = "state/update_id.txt"
	bridgeScript  = "scripts/tg-bridge.py"
)

// readText returns nothing for a file that does not exist.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return toText(data), err
}

func toText(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it replaces what it cannot decode
	return data
}

func readJSON[T any](path string, v *T) (exists bool, err error) {
	data, err := readText(path)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return false, err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return true, fmt.Errorf("%s: %w: mend it", path, err)
	}
	return true, nil
}

func readEnv(path string) (map[string]string, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	values, err := godotenv.UnmarshalBytes(append(data, '\n'))
	if err != nil { // which quotes the file, token and all
		lines := strings.SplitAfter(string(data), "\n")
		good := len(lines) - 1
		for ; good > 0; good-- {
			if _, err := godotenv.Unmarshal(strings.Join(lines[:good], "")); err == nil {
				break
			}
		}
		return nil, fmt.Errorf("%s: line %d is not NAME=value, or has an open quote: mend it", path, good+1)
	}
	for name, value := range values {
		values[name] = strings.TrimSpace(value)
	}
	return values, nil
}

// An id is a string in the kit's files, and may be a number once a person has edited them.
type id string

func (i *id) UnmarshalJSON(data []byte) error {
	*i = id(strings.Trim(string(data), `" `))
	return nil
}

type localEnv struct {
	Token    string `json:"TELEGRAM_BOT_TOKEN"`
	Chat     id     `json:"TELEGRAM_CHAT_ID"`
	StateDir string `json:"TELEGRAM_STATE_DIR"`
}

// readLocal also returns the folder of the agent's Telegram plugin.
func readLocal(a hermit.Agent) (env localEnv, plugin string, err error) {
	var settings struct{ Env localEnv }
	_, err = readJSON(filepath.Join(a.Dir(), localSettings), &settings)
	if plugin = settings.Env.StateDir; !filepath.IsAbs(plugin) {
		home, _ := os.UserHomeDir() // without one there is no plugin to find
		plugin = filepath.Join(home, ".claude", "channels", "telegram-"+a.Name)
	}
	return settings.Env, plugin, err
}

// SecretFiles lists the files in which the old kit holds an agent's token.
func SecretFiles(a hermit.Agent) []string {
	_, plugin, _ := readLocal(a)
	return slices.DeleteFunc(
		[]string{filepath.Join(a.Dir(), ".env"), filepath.Join(a.Dir(), localSettings), filepath.Join(plugin, ".env")},
		func(path string) bool { return !holds(path, tokenVar) })
}

func holds(path, text string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, _ := readText(path)
	return bytes.Contains(data, []byte(text))
}

// traced reports whether the old kit left a bot or a bridge in a workspace. A
// broken file counts, so that adoption gets to name it.
func traced(m fleet.Member) bool {
	in := func(name string) string { return filepath.Join(m.Agent.Dir(), name) }
	if onOldBridge(m.Host) {
		_, errScript := os.Stat(in(bridgeScript))
		_, errOffset := os.Stat(in(offsetFile))
		return errScript == nil || errOffset == nil || holds(in(".env"), tokenVar)
	}
	if holds(in(localSettings), tokenVar) || holds(in(localSettings), stateDirVar) {
		return true
	}
	// Once hermitctl has run an agent, it may have made the plugin's folder itself.
	_, plugin, _ := readLocal(m.Agent)
	ledger, _ := m.Agent.Ledger()
	own, _ := m.Agent.Root.Token(m.Agent.Name)
	return len(ledger) == 0 && own == "" && holds(filepath.Join(plugin, ".env"), tokenVar)
}

// A bot is how the old kit had an agent on Telegram.
type bot struct {
	token string
	allow []fleet.UserID
	// access is the plugin's file, if it has one, and listed its allowFrom as it stands.
	access string
	listed json.RawMessage
	notes  []string
}

// Token returns the bot token that the old kit holds for an agent, or "".
func Token(m fleet.Member) (string, error) {
	b, err := readBot(m)
	return b.token, err
}

func readBot(m fleet.Member) (b bot, err error) {
	read := b.readPlugin
	if onOldBridge(m.Host) {
		read = b.readBridge
	}
	source, ids, err := read(m.Agent)
	if err != nil {
		return bot{}, err
	}
	if b.token == "" {
		b.notes = append(b.notes, fmt.Sprintf("%s gives no %s, so it has no bot: give it one with `hermitctl token %s`", source, tokenVar, m.Agent.Name))
	} else if err := telegram.CheckToken(b.token); err != nil {
		return bot{}, fmt.Errorf("%s: %s: %w", source, tokenVar, err)
	}
	b.allow = []fleet.UserID{} // nil would admit the fleet's list
	for _, text := range ids {
		switch n, err := strconv.ParseInt(string(text), 10, 64); {
		case text == "":
		case err != nil || n == 0:
			b.notes = append(b.notes, "its allow-list has an entry that is not a user id, which is a number: that admits no one")
		case n < 0:
			b.notes = append(b.notes, fmt.Sprintf("%d is a group, and a group's id admits no one", n))
		case !slices.Contains(b.allow, fleet.UserID(fmt.Sprint(n))):
			b.allow = append(b.allow, fleet.UserID(fmt.Sprint(n)))
		}
	}
	if len(b.allow) == 0 && b.token != "" {
		b.notes = append(b.notes, fmt.Sprintf("no one may talk to it yet: put people's user ids under allow in %s.toml", m.Agent.Name))
	}
	return b, nil
}

func (b *bot) readBridge(a hermit.Agent) (source string, ids []id, err error) {
	source = filepath.Join(a.Dir(), ".env")
	env, err := readEnv(source)
	b.token, ids = env[tokenVar], []id{id(env[chatVar])}
	maps.DeleteFunc(env, func(name, value string) bool { return name == tokenVar || name == chatVar || name == "" || value == "" })
	if len(env) > 0 {
		b.notes = append(b.notes, "the fleet does not load .env: if the agent needs "+strings.Join(slices.Sorted(maps.Keys(env)), ", ")+", export that for `hermitctl up`")
	}
	return source, ids, err
}

func (b *bot) readPlugin(a hermit.Agent) (source string, ids []id, err error) {
	local, plugin, err := readLocal(a)
	if err != nil {
		return "", nil, err
	}
	// Claude puts its settings in the environment, which the plugin prefers to its file.
	if source, b.token = filepath.Join(a.Dir(), localSettings), strings.TrimSpace(local.Token); b.token == "" {
		source = filepath.Join(plugin, ".env")
		env, err := readEnv(source)
		if err != nil {
			return "", nil, err
		}
		b.token, local.Chat = env[tokenVar], cmp.Or(local.Chat, id(env[chatVar]))
	}
	var access struct {
		DMPolicy  string
		AllowFrom json.RawMessage
	}
	path := filepath.Join(plugin, "access.json")
	if exists, err := readJSON(path, &access); err != nil || !exists {
		b.notes = append(b.notes, path+" is missing or empty, so it hears only "+chatVar)
		return source, []id{local.Chat}, err
	}
	if b.access, b.listed = path, access.AllowFrom; b.listed != nil && json.Unmarshal(b.listed, &ids) != nil {
		return "", nil, fmt.Errorf(`%s: allowFrom is not a list like ["123456789"]: mend it`, path)
	}
	if access.DMPolicy == "disabled" {
		b.notes = append(b.notes, "direct messages are disabled in "+path)
		return source, nil, nil
	}
	if slices.Contains(ids, local.Chat) {
		ids = append([]id{local.Chat}, ids...) // the first is the owner
	}
	return source, ids, nil
}

// keepsDailyLog reports whether the agent's post-run.sh appends to memory/.
func keepsDailyLog(a hermit.Agent) bool {
	path := filepath.Join(a.Dir(), "scripts", "hooks", "post-run.sh")
	if info, err := os.Stat(path); err != nil || info.Mode()&0o111 == 0 {
		return false
	}
	data, _ := readText(path)
	var code string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			code += line
		}
	}
	return strings.Contains(code, "memory") && (strings.Contains(code, ">>") || strings.Contains(code, "tee -a"))
}

// onOldBridge reports whether create-hermit-agent ran a host behind its bridge
// script, and not in a pane.
func onOldBridge(host string) bool { return hosts.Known().Get(host).OldBridge }
