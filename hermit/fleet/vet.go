package fleet

import (
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
)

// A vetting notes, while a file is decoded, which of its tables Config.Vet checks.
type vetting struct {
	config Config
	tables []string
}

func (v *vetting) readElsewhere(table string) bool {
	if v.config.Vet[table] != nil && !slices.Contains(v.tables, table) {
		v.tables = append(v.tables, table)
	}
	return v.config.readElsewhere(table)
}

func (v *vetting) vet(m Member) error {
	for _, table := range v.tables {
		if err := v.config.Vet[table](v.config, m); err != nil {
			return err
		}
	}
	return nil
}

// Host returns the host that CLIs and the settings give an agent.
func (c Config) Host(m Member) (hermit.Host, error) {
	chosen, err := hostSet{config: c}.choose(m)
	if err != nil {
		return nil, err
	}
	return chosen.Host, nil
}
