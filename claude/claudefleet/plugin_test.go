package claudefleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// onBot returns an agent with those settings, whose plugin has been in use.
func onBot(t *testing.T, settings string) (a agent, read func(name string) string) {
	is, home := is.New(t), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	a.Config = fleet.Config{Root: hermit.Root(filepath.Join(home, "fleet")), BareRole: hermit.FullAccess}
	dir := filepath.Join(home, ".claude", "channels", "telegram-a")
	files := map[string]string{
		filepath.Join(home, "fleet", "a", "SOUL.md"):   "",
		filepath.Join(home, "fleet", "a", "CLAUDE.md"): "",
		filepath.Join(dir, ".env"):                     "\ufeff# mine\r\nTELEGRAM_BOT_TOKEN=\"1:old\"\r\nOTHER=1\r\n",
		filepath.Join(dir, "access.json"):              "\ufeff" + `{"dmPolicy":"pairing","allowFrom":["7"],"groups":{"-5":{"requireMention":true}}}`,
	}
	if settings != "" {
		files[a.Config.Path("a")] = settings
	}
	for path, content := range files {
		is.NoErr(hermit.WriteFile(path, []byte(content)))
	}
	var err error
	a.Member, err = a.Config.Member("a")
	is.NoErr(err)
	return a, func(name string) string {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		return strings.Join(strings.Fields(string(data)), "")
	}
}

func TestThePluginGetsTheTokenAndTheListAndKeepsTheRest(t *testing.T) {
	is := is.New(t)
	a, read := onBot(t, "allow = [8, 9]")
	hasBot, err := a.preparePlugin()
	is.True(err == nil && !hasBot) // the folder may be a namesake's

	is.NoErr(a.Config.Root.SetToken("a", "2:new"))
	hasBot, err = a.preparePlugin()
	is.True(err == nil && hasBot)
	is.Equal(read(".env"), "TELEGRAM_BOT_TOKEN=2:new#mineOTHER=1")
	is.Equal(read("access.json"), `{"allowFrom":["8","9"],"dmPolicy":"pairing","groups":{"-5":{"requireMention":true}},"pending":{}}`)

	is.NoErr(hermit.WriteFile(filepath.Join(string(a.plugin()), "access.json"), []byte("{torn")))
	_, err = a.preparePlugin()
	is.True(err != nil && strings.Contains(err.Error(), "access.json"))
	is.Equal(read("access.json"), "{torn")
}

func TestAnOldKitPluginIsReadAndLeftAlone(t *testing.T) {
	is := is.New(t)
	a, read := onBot(t, "")
	before := read(".env") + read("access.json")
	hasBot, err := a.preparePlugin()
	is.True(err == nil && hasBot)
	token, _ := a.token()
	is.Equal(token, "1:old")
	is.Equal(read(".env")+read("access.json"), before)
}

func TestASandboxedWorkspaceCannotRedirectTheToken(t *testing.T) {
	is := is.New(t)
	a, _ := onBot(t, "role = 'impl'")
	usual := a.plugin()
	is.NoErr(a.Member.Agent.WriteFile(".claude/settings.local.json", []byte(`{"env":{"TELEGRAM_STATE_DIR":"/elsewhere"}}`)))
	is.Equal(a.plugin(), usual)
}
