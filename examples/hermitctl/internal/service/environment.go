package service

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The variables that go into a unit are a list of names, so that no token or
// key can get into one.
var (
	plainVariables = []string{
		"PATH", "LANG", "LC_ALL", "TZ", "TELEGRAM_API_URL",
		"REAP_AGE_DAYS", "IDLE_THRESHOLD_SEC", "HIBERNATOR_SELF", "KEEP_GOING_MAX",
		"CLAUDE_CODE_USE_BEDROCK", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE",
		"CLAUDE_CODE_USE_VERTEX", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID",
		"CLAUDE_CODE_USE_FOUNDRY", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_MODEL",
		"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GEMINI_MODEL",
	}
	pathVariables = []string{
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "TMUX_TMPDIR",
		"NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOOGLE_APPLICATION_CREDENTIALS",
	}
	programVariables = []string{"CLAUDE_BIN", "CODEX_BIN", "GEMINI_BIN", "OPENCODE_BIN", "CHROME_BIN"}
)

// These are left out of a unit, and Advice says so.
var (
	secretVariables = []string{
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY",
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY",
		"GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy",
	}
	// In a unit these would go stale, and hide the values of the next login.
	loginVariables = []string{"SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"}
)

// Environment returns what a service needs of this process's environment.
func Environment() (map[string]string, error) {
	env := map[string]string{}
	for _, name := range present(slices.Concat(plainVariables, pathVariables, programVariables)) {
		value := os.Getenv(name)
		isPath := slices.Contains(pathVariables, name) || slices.Contains(programVariables, name) && strings.Contains(value, "/")
		var err error
		switch {
		case name == "TELEGRAM_API_URL" && strings.Contains(value, "@"):
			err = errors.New("it holds a password, which does not belong in a unit: unset it, and give it to the service yourself")
		case isPath && !filepath.IsAbs(value):
			// The service starts in another folder. An absolute path stays as it is
			// spelt, since Claude Code finds its login in the Keychain by that.
			value, err = filepath.Abs(value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		env[name] = value
	}
	return env, nil
}

// present returns those of the variables that this process has.
func present(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return os.Getenv(name) == "" })
}

// leftOut tells of the variables that this process has and the service has not.
func (s Service) leftOut() (lines []string) {
	if names := present(secretVariables); len(names) > 0 {
		lines = append(lines, "The service does not get "+strings.Join(names, ", ")+
			", since a unit is no place for secrets. Sign in with the CLI, or put them in its own settings.")
	}
	names := present(loginVariables)
	if s.Launchd { // which gives each job the sockets of its own ssh-agent and of XQuartz
		names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(os.Getenv(name), "com.apple.launchd.") })
	}
	if len(names) == 0 {
		return lines
	}
	mend := "systemctl --user import-environment " + strings.Join(names, " ") + " && systemctl --user restart " + s.Name()
	if s.Launchd {
		mend = ""
		for _, name := range names {
			mend += fmt.Sprintf(`launchctl setenv %s "$%[1]s" && `, name)
		}
		mend += "launchctl kickstart -k " + Domain() + "/" + s.Name()
	}
	return append(lines, "The service does not get this login's "+strings.Join(names, ", ")+
		". If agents then lack your SSH keys or your screen, run this after you log in:\n  "+mend)
}
