package hermit_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

const modulePath = "github.com/hermitkit/hermitkit/"

func within(pkg, tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") }

// importFault returns the rule that pkg, a folder of this module, breaks by
// importing imported, or "".
func importFault(pkg, imported string) string {
	if pkg == "hermit/acptest" && within(imported, "github.com/coder/acp-go-sdk") {
		return "" // its stand-in is the other end of the protocol
	}
	top, _, _ := strings.Cut(pkg, "/")
	for library, owner := range map[string]string{
		"github.com/go-telegram-bot-api": "telegram", "github.com/chromedp": "chrome", "github.com/spf13": "examples",
	} {
		if within(imported, library) && top != owner && top != "examples" {
			return "only " + owner + " may pull that in"
		}
	}
	for library, owner := range map[string]string{
		"github.com/modelcontextprotocol": "hermit/tool", modulePath + "hermit/tool": "examples",
		"github.com/coder/acp-go-sdk": "hermit/acp", modulePath + "hermit/acp": "hermit/acptest",
		"github.com/nats-io": "hermit/cluster", modulePath + "hermit/cluster": "examples", modulePath + "hermit/web": "examples",
	} {
		if within(imported, library) && !within(pkg, owner) && top != "examples" {
			return "only " + owner + " may pull that in"
		}
	}
	if imported == modulePath+"hermit/fleet" && slices.Contains([]string{"claude", "claude/hook", "codex", "chrome", "telegram"}, pkg) {
		return "a program with only that would link the fleet: put its part in a subpackage"
	}
	if imported == "C" {
		return "no cgo"
	}
	if own, ok := strings.CutPrefix(imported, modulePath); ok && top != "examples" && !within(own, "hermit") && !within(own, top) {
		return "top-level packages meet only in examples, through hermit"
	}
	return ""
}

func TestImportRulesCatchEachFault(t *testing.T) {
	for _, c := range []struct {
		pkg, imported string
		fault         bool
	}{
		{"hermit/fleet", modulePath + "telegram", true},
		{"reaper", modulePath + "claude/hook", true},
		{"codex", modulePath + "examples/hermitctl/internal/x", true},
		{"hibernate", "github.com/go-telegram-bot-api/telegram-bot-api/v5", true},
		{"hermit", "github.com/chromedp/cdproto", true},
		{"claude/hook", "github.com/spf13/cobra", true},
		{"examples/reap", "C", true},
		{"claude", "github.com/modelcontextprotocol/go-sdk/mcp", true},
		{"hermit/session", modulePath + "hermit/tool", true},
		{"hermit/fleet", modulePath + "hermit/acp", true},
		{"hermit/acp", "github.com/coder/acp-go-sdk", false},
		{"chrome", modulePath + "hermit/fleet", true},
		{"chrome/chromefleet", modulePath + "hermit/fleet", false},
		{"claude/hook", modulePath + "claude", false},
		{"reaper", modulePath + "hermit/fleet", false},
		{"examples/reap", modulePath + "codex", false},
	} {
		if fault := importFault(c.pkg, c.imported); (fault != "") != c.fault {
			t.Errorf("%s importing %s: fault %q", c.pkg, c.imported, fault)
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	is := is.New(t)
	module, files := os.DirFS(".."), 0
	is.NoErr(fs.WalkDir(module, ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() && name != "." && (e.Name()[0] == '.' || e.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		files++
		pkg := path.Dir(name)
		if strings.Count(pkg, "/") > 1 && !within(pkg, "examples") {
			t.Errorf("%s: a subpackage sits one level down", name)
		}
		// Parsed, not built, so that the files of every system count.
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if fault := importFault(pkg, strings.Trim(spec.Path.Value, `"`)); fault != "" {
				t.Errorf("%s imports %s: %s", name, spec.Path.Value, fault)
			}
		}
		return nil
	}))
	is.True(files > 0)
}

func TestTopLevelLayout(t *testing.T) {
	allowed := strings.Fields("hermit codex claude telegram chrome reaper hibernate examples docs go.mod go.sum README.md")
	entries, err := os.ReadDir("..")
	is.New(t).NoErr(err)
	for _, e := range entries {
		if e.Name()[0] != '.' && !slices.Contains(allowed, e.Name()) {
			t.Errorf("%s does not belong at the top level, which is %s and dot-files", e.Name(), allowed)
		}
	}
}
