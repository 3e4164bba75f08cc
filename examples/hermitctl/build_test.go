package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

var (
	binDir string
	// strayRaces gets the reports of processes that have lost the environment of
	// their test, which fails on the others by itself.
	strayRaces string
)

func TestMain(m *testing.M) {
	if acptest.ServeStandIn() {
		return
	}
	var err error
	if binDir, err = os.MkdirTemp("", "hermitctl"); err != nil {
		panic(err)
	}
	strayRaces = filepath.Join(binDir, "races")
	if err := os.Mkdir(strayRaces, 0o700); err != nil {
		panic(err)
	}
	code := m.Run()
	if reports := readRaces(strayRaces); reports != "" {
		fmt.Printf("FAIL: a child process with a wiped environment had a data race:\n%s", reports)
		code = 1
	}
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

func readRaces(dir string) (reports string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err.Error()
	}
	for _, e := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, e.Name())) // that it exists is enough
		reports += e.Name() + "\n" + string(text)
	}
	return reports
}

// canRace reports whether these tests have the race detector, and can build a
// program with it. Only macOS needs no C compiler for that.
var canRace = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	if !ok || !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return false
	}
	cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output() // if go fails, so does the build
	return runtime.GOOS == "darwin" || strings.TrimSpace(string(cgo)) == "1"
})

// A build compiles a main package of this module.
type build struct {
	pkg string
	// sources adds files to the package, by name and real path.
	sources map[string]string
	// races, if set, turns the race detector on, and is where a process reports
	// that was not given GORACE.
	races string
}

func (b build) to(path string) (string, error) {
	args := []string{"build", "-o", path, "-overlay", path + ".json"}
	sources := map[string]string{}
	maps.Copy(sources, b.sources)
	if b.races != "" {
		args = append(args, "-race", "-ldflags", "-X 'main.raceReports="+b.races+"'")
		sources["racelog.go"] = "testdata/racelog.go"
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for name, real := range sources {
		overlay.Replace[filepath.Join(b.pkg, name)] = real
	}
	data, err := json.Marshal(overlay)
	if err == nil {
		err = os.WriteFile(path+".json", data, 0o600)
	}
	if err != nil {
		return "", err
	}
	if out, err := exec.Command("go", append(args, b.pkg)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}

// racesOf returns build.races for a test. A benchmark measures the plain build.
func racesOf(t testing.TB) string {
	if _, benchmark := t.(*testing.B); benchmark || !canRace() {
		return ""
	}
	return strayRaces
}

var (
	plainBinary = sync.OnceValues(func() (string, error) {
		return build{pkg: "."}.to(filepath.Join(binDir, "hermitctl"))
	})
	raceBinary = sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp(binDir, "race")
		if err != nil {
			return "", err
		}
		return build{pkg: ".", races: strayRaces}.to(filepath.Join(dir, "hermitctl"))
	})
)

// binary builds hermitctl, once.
func binary(t testing.TB) (string, error) {
	if racesOf(t) == "" {
		return plainBinary()
	}
	return raceBinary()
}

// buildSource compiles the source of a main package as part of this module.
func buildSource(t testing.TB, source, races string) string {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "main.go")
	is.New(t).NoErr(os.WriteFile(file, []byte(source), 0o644))
	path, err := build{pkg: "./fromtest", sources: map[string]string{"main.go": file}, races: races}.to(filepath.Join(dir, "main"))
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return path
}

const racingProgram = `package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	n, done := 0, make(chan bool)
	go func() { n++; close(done) }()
	n++
	<-done
	fmt.Println(n)
	io.Copy(io.Discard, os.Stdin)
}
`

// A failureLog is a test that keeps its failures to itself.
type failureLog struct {
	testing.TB
	failures *string
}

func (f failureLog) Errorf(format string, args ...any) { *f.failures += fmt.Sprintf(format, args...) }

func TestARaceInAKilledChildIsCaught(t *testing.T) {
	t.Parallel()
	if !canRace() {
		t.Skip("needs -race and a C compiler")
	}
	is := is.New(t)
	strays := t.TempDir()
	program := buildSource(t, racingProgram, strays)
	raceAndKill := func(env []string) {
		cmd := exec.Command(program)
		cmd.Env = env
		_, err := cmd.StdinPipe()
		is.NoErr(err)
		out, err := cmd.StdoutPipe()
		is.NoErr(err)
		is.NoErr(cmd.Start())
		is.True(bufio.NewScanner(out).Scan())
		is.NoErr(cmd.Process.Kill())
		is.True(cmd.Wait() != nil)
	}

	var failures string
	t.Run("in a scratch environment", func(t *testing.T) {
		_, env := hermittest.Scratch(failureLog{t, &failures})
		raceAndKill(env)
	})
	is.True(strings.Contains(failures, "DATA RACE"))
	is.Equal(readRaces(strays), "")

	raceAndKill([]string{})
	is.True(strings.Contains(readRaces(strays), "DATA RACE"))

	built, err := exec.Command("go", "version", "-m", newWorld(t).bin).Output()
	is.NoErr(err)
	is.True(strings.Contains(string(built), "-race=true"))
}
