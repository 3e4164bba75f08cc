package hibernate

import (
	"fmt"
	"path/filepath"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

const section = "hibernate"

// settings is [hibernate] in hermit.toml.
type settings struct {
	Idle     fleet.Duration `toml:"idle"`
	MaxAwake uint16         `toml:"max_awake"`
	// TmuxSocket is the server of the pane agents. The default is tmux's own.
	TmuxSocket string `toml:"tmux_socket"`
}

func readSettings(config fleet.Config) (settings, error) {
	var s settings
	if err := fleet.Section(config.Path(""), section, &s); err != nil {
		return s, err
	}
	if s.TmuxSocket != "" && !filepath.IsAbs(s.TmuxSocket) {
		return s, fmt.Errorf("%s: hibernate.tmux_socket must be an absolute path", config.Path(""))
	}
	return s, nil
}

// readExempt reads [hibernate] in an agent's own file.
func readExempt(config fleet.Config, agent string) (bool, error) {
	var own struct {
		Exempt bool `toml:"exempt"`
	}
	err := fleet.Section(config.Path(agent), section, &own)
	return own.Exempt, err
}
