package hermit_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/matryer/is"
)

var hostNames = []string{"claude", "codex"}

// hostTables are the files that may name any host.
var hostTables = []string{
	"hermit/fleet/hosts.go", // what an empty table stands for
	"examples/hermitctl/internal/hosts/table.go",
	"examples/hermitctl/internal/probe/cli.go", // what that table's entries are probed with
	"examples/fleet/main.go",
	"examples/orchestrate/main.go",
	"examples/reap/main.go",
	"examples/service/main.go",
	"hermit/coord/overstep.go", // names programs in a shell command, whichever hosts there are
}

// hostsNamedIn lists the hosts, but a file's own, whose name is a string in its source.
func hostsNamedIn(name string, source []byte) ([]string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var named []string
	for node := range ast.Preorder(file) {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			continue
		}
		text, _ := strconv.Unquote(literal.Value) // the parser has checked it
		if slices.Contains(hostNames, text) && !within(path.Dir(name), text) {
			named = append(named, text)
		}
	}
	return named, nil
}

func TestTheRuleOnHostsCatchesAName(t *testing.T) {
	is := is.New(t)
	source := []byte("package p\nfunc f(h string) bool { return h == \"claude\" || h == `codex` }")
	named, err := hostsNamedIn("hibernate/f.go", source)
	is.NoErr(err)
	is.Equal(named, hostNames)
	named, _ = hostsNamedIn("claude/hook/f.go", source)
	is.Equal(named, []string{"codex"})
}

func TestOnlyItsPackageAndTheTablesNameAHost(t *testing.T) {
	module, tables := os.DirFS(".."), 0
	is.New(t).NoErr(fs.WalkDir(module, ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() && name != "." && (e.Name()[0] == '.' || e.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(module, name)
		if err != nil {
			return err
		}
		named, err := hostsNamedIn(name, source)
		switch {
		case len(named) == 0:
		case slices.Contains(hostTables, name):
			tables++
		default:
			t.Errorf("%s names the host %s: ask its entry in the table of hosts", name, named[0])
		}
		return err
	}))
	is.New(t).Equal(tables, len(hostTables)) // a file that names none comes off the list
}
