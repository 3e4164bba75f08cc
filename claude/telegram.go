package claude

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

// An enabled Telegram plugin polls its bot in every session, with or without
// --channels, and first ends the poller that was there. A copy from another
// marketplace has the same name.
const (
	pluginPrefix   = "telegram@"
	officialPlugin = pluginPrefix + "claude-plugins-official"
)

// switchPluginOff keeps the plugin out of a session whose flags do not ask for
// it, and out of every side session.
func (p *plan) switchPluginOff(settings *internal.Document) {
	installed := readDocument(filepath.Join(p.store.dir, "plugins", "installed_plugins.json"))
	ids := slices.Concat([]string{officialPlugin}, installed.Keys("plugins"), settings.Keys("enabledPlugins"))
	for _, path := range p.store.settingsFiles(p.dir) {
		file := readDocument(path)
		ids = append(ids, file.Keys("enabledPlugins")...)
	}
	for _, id := range ids {
		asked := slices.ContainsFunc(p.host.Args, func(arg string) bool { return strings.Contains(arg, "plugin:"+id) })
		if strings.HasPrefix(id, pluginPrefix) && (!asked || p.spec.Aside) {
			settings.Set(false, "enabledPlugins", id)
		}
	}
}

// settingsFiles lists what a session in dir reads. A later file outranks an
// earlier one. With no dir it lists the user's alone.
func (s store) settingsFiles(dir string) []string {
	files := []string{filepath.Join(s.dir, "settings.json")}
	if dir == "" {
		return files
	}
	return append(files, filepath.Join(dir, ".claude", "settings.json"), filepath.Join(dir, ".claude", "settings.local.json"))
}

// readSmall returns nothing for what is missing, or is no ordinary settings
// file: an agent may have put anything in its place.
func readSmall(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4<<20 {
		return nil
	}
	data, _ := os.ReadFile(path)
	return []byte(strings.TrimPrefix(string(data), bom))
}

func readDocument(path string) internal.Document { return internal.ParseDocument(readSmall(path)) }

// A TelegramPlugin is Claude Code's Telegram plugin, enabled and with a bot.
type TelegramPlugin struct {
	// ID is its name and marketplace, and EnabledIn the settings file that enables it.
	ID, EnabledIn string
	// Token is the bot's. TokenIn is the file that has it, or "" for the environment.
	Token, TokenIn string
}

// TelegramPlugin reports the bot that a claude would poll if a person ran it in
// dir, or with an empty dir in a folder that has no settings. The host's own
// sessions have the plugin switched off, unless Args name it.
func (h *Host) TelegramPlugin(dir string) (plugin TelegramPlugin, found bool) {
	const tokenVar, dirVar = "TELEGRAM_BOT_TOKEN", "TELEGRAM_STATE_DIR"
	s, err := h.store()
	if err != nil {
		return plugin, false
	}
	plugin.Token = hermit.Getenv(h.Env, tokenVar)
	state := cmp.Or(hermit.Getenv(h.Env, dirVar), filepath.Join(s.dir, "channels", "telegram"))
	var enabled []TelegramPlugin
	for _, path := range s.settingsFiles(dir) {
		file := readDocument(path)
		for _, id := range file.Keys("enabledPlugins") {
			enabled = slices.DeleteFunc(enabled, func(p TelegramPlugin) bool { return p.ID == id })
			if strings.HasPrefix(id, pluginPrefix) && file.IsTrue("enabledPlugins", id) {
				enabled = append(enabled, TelegramPlugin{ID: id, EnabledIn: path})
			}
		}
		_ = json.Unmarshal(file.Get("env", dirVar), &state) // one that is not set changes nothing
		if json.Unmarshal(file.Get("env", tokenVar), &plugin.Token) == nil {
			plugin.TokenIn = path
		}
	}
	if len(enabled) == 0 {
		return TelegramPlugin{}, false
	}
	plugin.ID = enabled[0].ID
	plugin.EnabledIn = enabled[0].EnabledIn
	if plugin.Token == "" {
		plugin.TokenIn = filepath.Join(state, ".env")
		for line := range strings.Lines(string(readSmall(plugin.TokenIn))) {
			if token, ok := strings.CutPrefix(strings.TrimSpace(line), tokenVar+"="); ok && plugin.Token == "" {
				plugin.Token = token
			}
		}
	}
	return plugin, plugin.Token != ""
}
