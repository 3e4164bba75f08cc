//go:build unix

package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func TestACLIIsJudgedByItsVersion(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for script, want := range map[string]string{
		"echo cli 1.10.0":       "ok 1.10.0 at",
		"echo '1.9.0 (A CLI)'":  "is older than 1.10.0",
		"echo v1.10.1":          "is newer than 1.10.0",
		"echo no idea":          "fail",
		"echo 1.10.0; exit 127": "fail",
	} {
		entry := hosts.Entry{CLI: fleet.CLI{Name: "cli"}, Bin: filepath.Join(t.TempDir(), "cli"), Tested: "1.10.0"}
		is.New(t).NoErr(os.WriteFile(entry.Bin, []byte("#!/bin/sh\n"+script), 0o700))
		e := exam{Doctor: Doctor{Hosts: hosts.Table{entry}}}
		e.cli(t.Context(), entry)
		f := e.findings[0]
		if got := string(f.Level) + " " + f.Detail; !strings.Contains(got, want) || (f.Mend == "") != (f.Level == OK) {
			t.Errorf("%s: %+v, want %q", script, f, want)
		}
	}
}

func TestADamagedRecordIsNamed(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"format", "1\n", "none is damaged"},
		{"format", "\x00\x00", "format is damaged"},
		{"format", "99\n", "99"},
		{"fleet.json", `{"owner": "1`, "fleet.json is damaged"},
	} {
		root := hermit.Root(t.TempDir())
		is.New(t).NoErr(hermit.WriteFile(root.Private(c.file), []byte(c.content)))
		e := exam{Doctor: Doctor{Config: fleet.Config{Root: root}}}
		e.records(t.Context())
		if len(e.findings) != 1 || !strings.Contains(e.findings[0].Detail, c.want) {
			t.Errorf("%s with %q: %+v, want %q", c.file, c.content, e.findings, c.want)
		}
	}
}

func TestAFindingIsOneLineWithNoToken(t *testing.T) {
	var e exam
	e.add("token", Fail, "GET /bot123456:"+strings.Repeat("x", 35)+"/getMe\n\x1b[2Jrefused", "replace it")
	is.New(t).Equal(Report{Findings: e.findings}.String(),
		"FAIL  token        GET /bot[token]/getMe [2Jrefused\n                   → replace it\n")
}
