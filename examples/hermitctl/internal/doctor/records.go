package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// records checks the files without which no fleet starts.
func (e *exam) records(context.Context) {
	root := e.Config.Root
	path := root.Private("format")
	data, err := os.ReadFile(path)
	_, notNumber := strconv.Atoi(strings.TrimSpace(string(data)))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		e.add("records", Fail, err.Error(), "make it a file that you can read")
	case notNumber != nil:
		e.add("records", Fail, path+" is damaged: it should hold a number", "remove it, and the next start writes it again")
	default:
		if err := root.Init(); err != nil { // it writes nothing, since the file exists
			e.add("records", Fail, err.Error(), "use the hermitctl that last ran there, or a later one")
		}
	}
	if _, err := e.Config.Settings(); err != nil {
		return // Allowed would report that again
	}
	if _, err := e.Config.Allowed(fleet.Member{}); err != nil {
		e.add("records", Fail, root.Private("fleet.json")+" is damaged: "+cause(err).Error(),
			"restore it, or remove it: the fleet then forgets its paired owner, its group and its topics, and you pair again")
	}
	if e.findings == nil {
		e.add("records", OK, "none is damaged", "")
	}
}

// cause returns the innermost error, which does not repeat the path.
func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
