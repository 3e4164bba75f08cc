package chrome

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Program returns the path of the Chrome that a new profile would get, without
// starting it.
func (b *Browser) Program() (string, error) { return b.program("") }

// program returns the path of the Chrome to run. last is the one used before:
// another kind of Chrome may be unable to decrypt the profile's cookies.
func (b *Browser) program(last string) (string, error) {
	if b.Bin != "" {
		path, err := exec.LookPath(b.Bin)
		if err != nil {
			return "", fmt.Errorf("the Chrome that was asked for cannot be run: %w", err)
		}
		return filepath.Abs(path)
	}
	for _, name := range append([]string{last}, installs(runtime.GOOS, os.Getenv)...) {
		if path, err := exec.LookPath(name); err == nil && filepath.IsAbs(path) {
			return path, nil
		}
	}
	return "", errors.New("found no Chrome: install Google Chrome or Chromium, or give its path (CHROME_BIN)")
}

// installs lists where a Chrome may be, best first.
func installs(goos string, getenv func(string) string) (paths []string) {
	switch goos {
	case "darwin":
		for _, app := range []string{"Google Chrome", "Chromium", "Microsoft Edge"} {
			for _, dir := range []string{"", getenv("HOME")} {
				paths = append(paths, dir+"/Applications/"+app+".app/Contents/MacOS/"+app)
			}
		}
	case "windows":
		for _, app := range []string{`Google\Chrome\Application\chrome.exe`, `Chromium\Application\chrome.exe`, `Microsoft\Edge\Application\msedge.exe`} {
			for _, variable := range []string{"ProgramFiles", "ProgramFiles(x86)", "LocalAppData"} {
				if dir := getenv(variable); dir != "" {
					paths = append(paths, dir+`\`+app)
				}
			}
		}
	}
	return append(paths, "google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome", "microsoft-edge")
}

func chromeEnv(base []string) []string {
	// Chrome aborts if its socket, 45 bytes below TMPDIR, has too long a path.
	const longestTemp = 107 - 45
	return slices.DeleteFunc(hermit.ChildEnv(base), func(pair string) bool {
		dir, ok := strings.CutPrefix(pair, "TMPDIR=")
		return ok && len(dir) > longestTemp
	})
}

func hasDisplay(env []string) bool {
	return runtime.GOOS == "darwin" || runtime.GOOS == "windows" || slices.ContainsFunc(env, func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return value != "" && (name == "DISPLAY" || name == "WAYLAND_DISPLAY")
	})
}
