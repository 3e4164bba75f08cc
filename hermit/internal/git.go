package internal

import (
	"slices"
	"strings"
)

// WithoutGitPlaces drops from env the variables that would turn git to another
// repository, as they are set inside one of its hooks.
func WithoutGitPlaces(env []string) []string {
	places := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}
	return slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(places, name)
	})
}
