package acp

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// An opencodeExport is one session in a file.
type opencodeExport struct {
	id, path string
	updated  int64
}

func readExports(files []hermit.Parcel) ([]opencodeExport, error) {
	named := regexp.MustCompile(`^(ses_\w{26})\.(\d{1,18})\.json$`)
	var exports []opencodeExport
	for _, f := range files {
		parts := named.FindStringSubmatch(f.Name)
		if parts == nil {
			return nil, fmt.Errorf("%q is no part of a conversation of opencode", f.Name)
		}
		updated, _ := strconv.ParseInt(parts[2], 10, 64) // it is digits
		exports = append(exports, opencodeExport{id: parts[1], path: f.Path, updated: updated})
	}
	return exports, nil
}

// usedElsewhere reports that the session is stored for another folder that still
// exists. An import would take it from whoever works there.
func (e opencodeExport) usedElsewhere(rows []opencodeRow, dir string) bool {
	i := slices.IndexFunc(rows, func(r opencodeRow) bool { return r.ID == e.id })
	if i < 0 || rows[i].worksIn(dir) {
		return false
	}
	_, err := os.Stat(rows[i].Directory)
	return err == nil
}

// renameExports makes them copies, in which sessions, messages and parts have ids of
// their own. An id begins with its time, which gives the order and so stays.
func renameExports(exports []opencodeExport, c hermit.Cargo) (map[string]string, error) {
	const random = 14 // characters at the end of an id
	newID := func(id string) string {
		sum := sha256.Sum256([]byte(id + c.Dir))
		return id[:len(id)-random] + hex.EncodeToString(sum[:random/2])
	}
	renamed := map[string]string{}
	for _, e := range exports {
		renamed[e.id] = newID(e.id)
	}
	// The model is told its sub-agents' ids in text, too.
	ids := regexp.MustCompile(`ses_\w{26}|"(?:msg|prt)_\w{26}"`)
	rename := func(line string) string {
		return ids.ReplaceAllStringFunc(line, func(id string) string {
			if now, ours := renamed[id]; ours {
				return now
			}
			if bare := strings.Trim(id, `"`); bare != id {
				return `"` + newID(bare) + `"`
			}
			return id
		})
	}
	for i, e := range exports {
		exports[i].id = renamed[e.id]
		exports[i].path = filepath.Join(c.Scratch, renamed[e.id]+".json")
		if err := copyLines(exports[i].path, e.path, rename); err != nil {
			return nil, err
		}
	}
	return renamed, nil
}

func copyLines(to, from string, change func(string) string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, internal.Private)
	if err != nil {
		return err
	}
	r := bufio.NewReader(in)
	w := bufio.NewWriter(out)
	for err == nil {
		var line string
		line, err = r.ReadString('\n')
		_, _ = w.WriteString(change(line)) // Flush reports it
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, w.Flush(), out.Close())
}
