package claude

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// The endings of the files that serve one process, which reads them only as it starts.
const (
	serversExt = ".mcp.json"
	wordingExt = ".once.md"
)

// writeTemp stores data for one process, until removeTemps.
func (p *plan) writeTemp(data []byte, ext string) (string, error) {
	path := p.private(newID() + ext)
	p.temps = append(p.temps, path)
	return path, hermit.WriteFile(path, data)
}

func (p *plan) removeTemps() {
	for _, path := range p.temps {
		_ = os.Remove(path) // removeOldTemps tries again
	}
	p.temps = nil
}

// removeOldTemps keeps secrets from piling up after terminals and crashes.
func (p *plan) removeOldTemps() {
	dir := filepath.Dir(p.private(""))
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), serversExt) && !strings.HasSuffix(e.Name(), wordingExt) {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, e.Name())) // the next launch tries again
		}
	}
}
