package hermit

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// SetProblem records a standing problem under a key, for Problems to list in this
// process or another. An empty text says that the problem is over.
func (r Root) SetProblem(key, text string) error {
	scope, _, _ := strings.Cut(key, "/")
	path := r.Private("problems", shortHash(scope)+"-"+shortHash(key)+".txt")
	if text == "" {
		return internal.IgnoreMissing(os.Remove(path))
	}
	return internal.WriteFile(path, []byte(text), internal.Cached)
}

// ClearProblems ends every problem whose key is scope, or starts with scope and a
// slash. A scope has no slash itself.
func (r Root) ClearProblems(scope string) error {
	entries, err := os.ReadDir(r.Private("problems"))
	all := multierror.Append(nil, internal.IgnoreMissing(err))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), shortHash(scope)+"-") {
			all = multierror.Append(all, internal.IgnoreMissing(os.Remove(r.Private("problems", e.Name()))))
		}
	}
	return all.ErrorOrNil()
}

func shortHash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:8])
}

// Problems lists the texts of the standing problems, sorted.
func (r Root) Problems() ([]string, error) {
	entries, err := os.ReadDir(r.Private("problems"))
	all := multierror.Append(nil, internal.IgnoreMissing(err))
	var texts []string
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), ".txt") {
			continue
		}
		text, err := os.ReadFile(r.Private("problems", e.Name()))
		if all = multierror.Append(all, internal.IgnoreMissing(err)); len(text) > 0 {
			texts = append(texts, string(text))
		}
	}
	slices.Sort(texts)
	return texts, all.ErrorOrNil()
}
