package coord

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// cleanGlobs checks an ownership list, and spells each entry one way.
func cleanGlobs(globs []string) ([]string, error) {
	var clean []string
	for _, glob := range globs {
		g := path.Clean(filepath.ToSlash(strings.TrimSpace(glob)))
		switch {
		case blank(glob) || path.IsAbs(g) || filepath.IsAbs(g) || g == ".." || strings.HasPrefix(g, "../"):
			return nil, fmt.Errorf("cannot own %q: give a path from the top of the repository, such as src/api or docs/*.md", glob)
		case !doublestar.ValidatePattern(g):
			return nil, fmt.Errorf("cannot own %q: close its [ or {, or put a backslash before it", glob)
		case g == ".":
			g = "**"
		case strings.HasSuffix(glob, "/") && strings.ContainsAny(g, "*?{") && !strings.HasSuffix(g, "**"):
			g += "/**"
		}
		clean = append(clean, g)
	}
	return clean, nil
}

// owns reports whether an entry is the file, a folder above it, or a glob that matches it.
func owns(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(g string) bool {
		return g == file || strings.HasPrefix(file, g+"/") || doublestar.MatchUnvalidated(g, file)
	})
}

// overlap reports whether two owners could write the same file. It errs towards
// yes: case is ignored, as some file systems ignore it, and a file clashes with
// a folder of its name.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return globsMeet(strings.ToLower(x), strings.ToLower(y)) })
	})
}

func globsMeet(a, b string) bool {
	const special = `*?[{\`
	// Such a part may stand for several, so that nothing is known past its start.
	open := func(part string) bool { return strings.Contains(part, "**") || strings.ContainsAny(part, `[{\`) }
	ends := func(part string) (head, tail string, literal bool) {
		first := strings.IndexAny(part, special)
		if first < 0 {
			return part, part, true
		}
		return part[:first], part[strings.LastIndexAny(part, special)+1:], false
	}
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	for i := range min(len(as), len(bs)) {
		headA, tailA, literalA := ends(as[i])
		headB, tailB, literalB := ends(bs[i])
		switch {
		case !strings.HasPrefix(headA, headB) && !strings.HasPrefix(headB, headA):
			return false
		case open(as[i]) || open(bs[i]):
			return true
		case literalA && literalB && as[i] != bs[i]:
			return false
		case !strings.HasSuffix(tailA, tailB) && !strings.HasSuffix(tailB, tailA):
			return false
		}
	}
	return true
}
