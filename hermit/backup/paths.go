package backup

import (
	"os"
	"path/filepath"
	"slices"
)

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// spellings returns path as it is, and free of links if that differs.
func spellings(path string) []string {
	if !filepath.IsAbs(path) {
		return nil
	}
	return slices.Compact([]string{filepath.Clean(path), resolved(path)})
}

func userHome() string {
	home, _ := os.UserHomeDir() // without one, no path is taken to be in it
	return home
}

func contains(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(rel)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
