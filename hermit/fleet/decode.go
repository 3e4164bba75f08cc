package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Section decodes one table of a settings file over v. A missing file or table
// leaves v as it is, and an unknown key in the table is an error.
func Section[T any](path, table string, v *T) error {
	var tables map[string]toml.Primitive
	meta, err := decodeFile(path, &tables)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if content, ok := tables[table]; ok && err == nil {
		if kind := meta.Type(table); kind != "Hash" && kind != "" { // dotted keys leave it empty
			return fmt.Errorf("%s: %s is a table: write [%[2]s] on a line, and its keys below", path, table)
		}
		err = meta.PrimitiveDecode(content, v)
	}
	if err != nil {
		return decodeError(path, err)
	}
	return unknownKeys(path, meta, func(first string) bool { return first == table })
}

// sectionText spells one table of a file, so that a change to it can be seen.
func sectionText(path, table string) string {
	var tables map[string]any
	_, _ = decodeFile(path, &tables) // whoever reads the table reports the error
	return fmt.Sprintf("%#v", tables[table])
}

func decode[T any](path string, v *T, readElsewhere func(table string) bool) error {
	meta, err := decodeFile(path, v)
	if err != nil {
		return decodeError(path, err)
	}
	// The parser would pass over any other value for a map.
	if kind := meta.Type("allow_on"); kind != "Hash" && kind != "" {
		return fmt.Errorf(`%s: allow_on has a list for each service: write allow_on.NAME = ["ID"]`, path)
	}
	return unknownKeys(path, meta, func(first string) bool { return !readElsewhere(first) })
}

// decodeError adds the choices where the parser names only a type.
func decodeError(path string, err error) error {
	if strings.HasSuffix(err.Error(), "destination has type boolean") {
		return fmt.Errorf("%s: %w: write true or false, without quotes", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func decodeFile[T any](path string, v *T) (toml.MetaData, error) {
	data, err := internal.ReadFile(path)
	if err != nil {
		return toml.MetaData{}, err
	}
	meta, err := toml.Decode(withoutComments(string(data)), v)
	return meta, withoutSecrets(err)
}

// withoutComments empties the lines that are comments. They are most of a new
// agent's file, and the parser spends as long on them as on settings.
func withoutComments(text string) string {
	if strings.Contains(text, `"""`) || strings.Contains(text, "'''") {
		return text // where a line may be part of a string
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		// After a bare CR there may be a setting, which must not vanish unremarked.
		if strings.HasPrefix(line, "#") && !strings.Contains(strings.TrimSuffix(line, "\r"), "\r") {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

func unknownKeys(path string, meta toml.MetaData, ours func(first string) bool) error {
	for _, key := range meta.Undecoded() {
		if ours(key[0]) {
			return fmt.Errorf("%s: unknown key %q: correct or remove it", path, key.String())
		}
	}
	return nil
}

// A UserID names a person on the bots' service. Settings give it as a number or a string.
type UserID string

// UnmarshalText refuses the id of a group, which would admit all its members.
func (u *UserID) UnmarshalText(text []byte) error {
	id := strings.TrimSpace(string(text))
	if id == "" || id[0] == '-' || id[0] == '@' {
		return fmt.Errorf("%q is not a user id: give a person's id, not a group's or a @username", id)
	}
	if strings.ContainsAny(id, ",; ") {
		return fmt.Errorf(`%q is not one user id: list several like ["12", "34"]`, id)
	}
	*u = UserID(id)
	return nil
}

// A Duration is a positive length of time. Settings give it as "30m" or "48h".
type Duration time.Duration

// UnmarshalText refuses a bare number, whose unit would be a guess.
func (d *Duration) UnmarshalText(text []byte) error {
	v, err := time.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil || v <= 0 {
		return errors.New(strconv.Quote(string(text)) + ` is not a length of time: write one like "90s", "30m" or "48h"`)
	}
	*d = Duration(v)
	return nil
}
