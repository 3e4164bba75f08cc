package backup_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/backup"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

const session = "0b5d7c1e-8a54-4c6f-9a55-3f2f5a1c9d10"

// A machine is a scratch home, with a root in it.
type machine struct {
	t      testing.TB
	home   string
	config fleet.Config
}

func newMachine(t testing.TB) *machine {
	if runtime.GOOS == "windows" {
		t.Skip("needs links and modes")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	is.New(t).NoErr(err)
	env := []string{"HOME=" + home}
	return &machine{t: t, home: home, config: fleet.Config{Root: hermit.Root(filepath.Join(home, "fleet")), CLIs: fleet.CLIs{
		{Name: "claude", Host: &claude.Host{Env: env}, HomeVar: "CLAUDE_CONFIG_DIR"},
		{Name: "codex", Host: &codex.Host{Env: env}, HomeVar: "CODEX_HOME"},
	}}}
}

func (m *machine) path(name string) string { return filepath.Join(string(m.config.Root), name) }

func (m *machine) write(name, content string) {
	m.t.Helper()
	is.New(m.t).NoErr(os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	is.New(m.t).NoErr(os.WriteFile(m.path(name), []byte(content), 0o600))
}

func (m *machine) read(name string) string {
	data, _ := os.ReadFile(m.path(name))
	return string(data)
}

func (m *machine) has(name string) bool {
	_, err := os.Lstat(m.path(name))
	return err == nil
}

func (m *machine) agent(name string) hermit.Agent {
	m.write(name+".toml", "host = \"claude\"\n")
	m.write(name+"/SOUL.md", "I am "+name)
	return hermit.Agent{Root: m.config.Root, Name: name}
}

// transcript is where Claude Code keeps the agent's conversation, as a path from the root.
func (m *machine) transcript(agent string) string {
	return "../.claude/projects/" + claude.ProjectKey(m.path(agent)) + "/" + session + ".jsonl"
}

func (m *machine) talk(a hermit.Agent, transcript string) {
	is := is.New(m.t)
	is.NoErr(a.Record(hermit.LedgerEntry{Session: session, Host: "claude", Home: filepath.Join(m.home, ".claude")}))
	is.NoErr(a.SetSession(session))
	m.write(m.transcript(a.Name), transcript)
}

func (m *machine) backUp(agents ...string) ([]byte, backup.Report) {
	m.t.Helper()
	m.t.Setenv("HOME", m.home)
	var archive bytes.Buffer
	report, err := backup.Write(context.Background(), &archive, m.config, backup.Options{Agents: agents})
	is.New(m.t).NoErr(err)
	return archive.Bytes(), report
}

func (m *machine) restore(archive []byte, agents ...string) (backup.Report, error) {
	m.t.Setenv("HOME", m.home)
	return backup.Restore(context.Background(), bytes.NewReader(archive), m.config, backup.Options{Agents: agents})
}

func (m *machine) mustRestore(archive []byte, agents ...string) backup.Report {
	m.t.Helper()
	report, err := m.restore(archive, agents...)
	is.New(m.t).NoErr(err)
	return report
}

// describe lists all in a folder, with modes and contents.
func describe(t testing.TB, dir string) string {
	var all strings.Builder
	is.New(t).NoErr(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if e.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		fmt.Fprintf(&all, "%q %v %q\n", path[len(dir):], info.Mode(), content)
		return nil
	}))
	return all.String()
}

func unzipped(t testing.TB, archive []byte) []byte {
	zip, err := gzip.NewReader(bytes.NewReader(archive))
	is.New(t).NoErr(err)
	data, err := io.ReadAll(zip)
	is.New(t).NoErr(err)
	return data
}

func zipped(data []byte) []byte {
	var b bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&b, gzip.NoCompression)
	_, _ = zip.Write(data)
	_ = zip.Close()
	return b.Bytes()
}

type entry struct {
	name, content string
	kind          byte
}

// forge makes an archive with a right checksum of the agent a, which has one load.
func forge(t testing.TB, entries ...entry) []byte {
	all := append([]entry{{name: "hermitkit-backup.json", content: `{"format":1,"whole":true,"agents":["a"]}`}}, entries...)
	all = append(all, entry{name: "end.json", content: fmt.Sprintf(`{"entries":%d,"loads":{"a":[{"host":"claude","sessions":[%q]}]}}`, len(all), session)})
	var b bytes.Buffer
	out := tar.NewWriter(&b)
	for _, e := range all {
		h := &tar.Header{Name: e.name, Typeflag: e.kind, Mode: 0o600, Size: int64(len(e.content))}
		if e.kind != 0 {
			h.Linkname = e.content
			h.Size = 0
		}
		is.New(t).NoErr(out.WriteHeader(h))
		_, err := out.Write([]byte(e.content[:h.Size]))
		is.New(t).NoErr(err)
	}
	is.New(t).NoErr(out.Close())
	return zipped(b.Bytes())
}

func notes(r backup.Report) string { return strings.Join(r.Notes, "\n") }
