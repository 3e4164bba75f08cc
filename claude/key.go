package claude

import (
	"path/filepath"
	"runtime"
	"strconv"
	"unicode/utf16"

	"golang.org/x/text/unicode/norm"
)

// ProjectKey returns the name of the folder under <config>/projects in which
// Claude Code keeps the sessions begun in dir. Keys collide: a_b, a.b and a/b
// share one.
func ProjectKey(dir string) string {
	const maxKey = 200
	var key []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(realPath(dir))) {
		hash = hash*31 + int32(unit)
		if '0' <= unit && unit <= '9' || 'A' <= unit && unit <= 'Z' || 'a' <= unit && unit <= 'z' {
			key = append(key, byte(unit))
		} else {
			key = append(key, '-')
		}
	}
	if len(key) <= maxKey {
		return string(key)
	}
	return string(key[:maxKey]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}

// realPath returns dir as the CLI sees it: with links resolved, if it exists.
func realPath(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
		if abs, err := filepath.Abs(dir); err == nil && abs != dir {
			return realPath(abs)
		}
	}
	return composed(runtime.GOOS, dir)
}

// composed puts a working directory in NFC where the CLI does. macOS keeps a name
// as it was made, often decomposed, and opens it by either form.
func composed(goos, dir string) string {
	if goos == "darwin" {
		return norm.NFC.String(dir)
	}
	return dir
}
