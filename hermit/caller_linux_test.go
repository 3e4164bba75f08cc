package hermit_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// whoAmI is shell that prints what Self and Caller say of a process, for the
// root in $ASK_ROOT.
const whoAmI = `"$TEST_BINARY" -test.run='^TestWhoAmIProcess$'`

func TestWhoAmIProcess(*testing.T) {
	if root := hermit.Root(os.Getenv("ASK_ROOT")); root != "" {
		fmt.Printf("self=%v caller=%v\n", root.Self(), root.Caller(os.Getpid()))
	}
}

func inSession(t *testing.T, spec hermit.Spec, root hermit.Root, script string) string {
	cmd := exec.Command("sh", "-c", script+"; true") // so that the shell stays, as a CLI does
	cmd.Env = spec.Environ([]string{"PATH=" + os.Getenv("PATH"), "ASK_ROOT=" + string(root), "TEST_BINARY=" + os.Args[0], "GORACE=atexit_sleep_ms=0"})
	out, err := cmd.Output()
	is.New(t).NoErr(err)
	line, _, _ := strings.Cut(string(out), "\n")
	return line
}

func TestASessionKeepsItsRoleAndName(t *testing.T) {
	t.Parallel()
	home, _ := hermittest.Scratch(t)
	root, link := hermit.Root(home), filepath.Join(home, "link")
	is.New(t).NoErr(os.Symlink(home, link))
	ada := hermit.Spec{Agent: &hermit.Agent{Root: root, Name: "ada"}, Role: hermit.Impl}
	for _, c := range []struct {
		spec         hermit.Spec
		root         hermit.Root
		prefix, want string
	}{
		{hermit.Spec{Role: hermit.FullAccess}, root, "", "<nil>"},
		{hermit.Spec{}, root, "", "&{  false}"},
		{ada, root, "", "&{ada impl false}"},
		{ada, hermit.Root(link), "", "&{ada impl false}"},
		{ada, hermit.Root(t.TempDir()), "", "&{ impl false}"},
		{ada, root, "env -u HERMIT_CALLER", "&{ada impl false}"},
		{ada, root, "HERMIT_CALLER=full-access:", "&{ada impl false}"},
		{ada, root, "HERMIT_CALLER=impl:$ASK_ROOT/bob", "&{ada impl false}"},
		{ada, root, "HERMIT_CALLER=reviewer:$ASK_ROOT/bob", "&{ reviewer false}"},
	} {
		// A program is no stranger to itself, whatever session it runs in.
		if got := inSession(t, c.spec, c.root, c.prefix+" "+whoAmI); got != "self="+c.want+" caller=<nil>" {
			t.Errorf("%s in %+v: got %s, want %s", c.prefix, c.spec, got, c.want)
		}
	}
}

func TestOfNestedSessionsTheLeastCounts(t *testing.T) {
	t.Parallel()
	order := []hermit.Role{hermit.Reviewer, hermit.Restricted, hermit.Impl, hermit.Controller}
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 1))
		picks, script := r.Perm(len(order))[:1+r.IntN(3)], whoAmI
		for _, i := range picks {
			script = fmt.Sprintf(`HERMIT_CALLER=%s: sh -c '%s; true'`, order[i], strings.ReplaceAll(script, "'", `'\''`))
		}
		got := inSession(t, hermit.Spec{Role: hermit.FullAccess}, hermit.Root(t.TempDir()), script)
		if want := fmt.Sprint("self=", &hermit.Owner{Role: order[slices.Min(picks)]}); !strings.HasPrefix(got, want) {
			t.Errorf("seed %d: got %s, want %s", seed, got, want)
		}
	}
}

func TestCallerNamesASessionThatIsInNoGroup(t *testing.T) {
	t.Parallel()
	is, root := is.New(t), hermit.Root(t.TempDir())
	cmd := exec.Command("sleep", "600")
	cmd.Env = hermit.Spec{Role: hermit.Controller}.Environ([]string{})
	is.NoErr(cmd.Start())
	running := root.Caller(cmd.Process.Pid)
	is.NoErr(cmd.Process.Kill())
	_ = cmd.Wait()
	is.Equal(running, &hermit.Owner{Role: hermit.Controller})
	is.Equal(root.Caller(cmd.Process.Pid), &hermit.Owner{Role: hermit.Restricted})
	is.Equal(len(hermit.ChildEnv(cmd.Env)), 0) // or a tmux server would keep the role
}
