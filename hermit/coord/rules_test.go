package coord

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"golang.org/x/text/encoding/unicode"
)

func TestRouteProperties(t *testing.T) {
	is, rng := is.New(t), rand.New(rand.NewPCG(8, 8))
	size := func(f Facts) int { return slices.Index([]Mode{Direct, Single, Orchestrate}, Route(f).Mode) }
	words := func() []string { return []string{"schema", "cost", "new-word"}[:max(0, rng.IntN(6)-2)] }
	met := map[int]bool{}
	for range 5000 {
		f := Facts{rng.IntN(3), rng.IntN(4) == 0, rng.IntN(3), rng.IntN(3), rng.IntN(4) == 0, words(), words(), words()}
		d, bare := Route(f), f
		met[size(f)] = true
		is.Equal(Route(d.Facts), d) // the record is enough to decide again
		is.True(len(d.Triggers) > 0 && d.Next != "")
		is.Equal(d.Mode == Direct, f.Writers == 0)
		is.Equal(d.Consult, len(f.Consult) > 0)
		is.Equal(d.AskUser, len(f.Ask) > 0)
		is.Equal(d.Next == "ask the user", d.AskUser)
		bare.Consult, bare.Ask, bare.Uncertainty = nil, nil, nil
		is.Equal(size(bare), size(f)) // overlays are not modes

		for _, more := range []func(*Facts){
			func(f *Facts) { f.Writers += 2 }, func(f *Facts) { f.Phases += 2 }, func(f *Facts) { f.Repos += 2 },
			func(f *Facts) { f.Dependencies = true }, func(f *Facts) { f.LargeBlast = true },
		} {
			bigger := f
			more(&bigger)
			is.True(size(bigger) >= size(f))
			is.Equal(size(bigger) == 2, bigger.Writers > 0)
		}
	}
	is.Equal(len(met), 3)
	is.Equal(Route(Facts{Writers: 1, Phases: 1, Repos: 1}).Mode, Single)
}

// Whenever two globs own one file, or a file and a folder of its name, they overlap.
func TestOverlapMissesNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 8))
	pieces := strings.Fields(`a b a b ab / / / * * ** ? [ab] [!a] {a,b/a} {,b} \a /**/`)
	var files []string
	names := []string{"a", "b", "ab", "ba", "aba"}
	for _, x := range names {
		files = append(files, x)
		for _, y := range names {
			files = append(files, x+"/"+y, x+"/"+y+"/a", x+"/"+y+"/b")
		}
	}
	var globs, owned [][]string
	for len(globs) < 500 {
		glob := ""
		for range 1 + rng.IntN(5) {
			glob += pieces[rng.IntN(len(pieces))]
		}
		if clean, err := cleanGlobs([]string{glob}); err == nil {
			globs = append(globs, clean)
			owned = append(owned, slices.DeleteFunc(slices.Clone(files), func(f string) bool { return !owns(clean, f) }))
		}
	}
	apart := 0
	for i, a := range globs {
		for j, b := range globs {
			if overlap(a, b) != overlap(b, a) {
				t.Fatalf("%s and %s: not symmetric", a, b)
			}
			if overlap(a, b) {
				continue
			}
			apart++
			for _, f := range owned[j] {
				if owns(owned[i], f) {
					t.Fatalf("%s and %s meet at %s", a, b, f)
				}
			}
		}
	}
	is.New(t).True(apart > 10000)
}

func TestOverlapTellsEverydayOwnersApart(t *testing.T) {
	for pair, want := range map[string]bool{
		"src/api src/web": false, "src/a src/ab": false, "docs/*.md docs/*.png": false, "a/** b/**": false, "*.go docs/**": false,
		"src src/web/x": true, "README readme": true, "**/*.go docs": true, "app/[id]/x app/[id]": true,
	} {
		if f := strings.Fields(pair); overlap(f[:1], f[1:]) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

const onePlan = "[[task]]\nid = \"a\"\ngoal = \"\"\"Wrïte\nit\"\"\"\nown = [\"./src/\"]\ncheck = [{run = '''true\ntrue'''}]\n"

func readText(t *testing.T, text string) (*Plan, error) {
	path := filepath.Join(t.TempDir(), "plan.toml")
	is.New(t).NoErr(os.WriteFile(path, []byte(text), 0o600))
	p, err := ReadPlan(path)
	if err != nil {
		return nil, err
	}
	return p.checked([]string{"app"})
}

func TestPlanAsPeopleSaveIt(t *testing.T) {
	is := is.New(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(onePlan)
	is.NoErr(err)
	for _, text := range []string{onePlan, "\uFEFF" + onePlan, strings.ReplaceAll(onePlan, "\n", "\r\n"), wide} {
		p, err := readText(t, text)
		is.NoErr(err)
		is.Equal(p.Tasks, []Task{{ID: "a", Repo: "app", Goal: "Wrïte\nit", Own: []string{"src"}, Checks: []Check{{Run: "true\ntrue"}}}})
	}
}

func TestBadPlans(t *testing.T) {
	with := func(old, new string) string { return strings.Replace(onePlan, old, new, 1) }
	for want, text := range map[string]string{
		"no task": "", "two tasks": onePlan + onePlan, "in a circle": onePlan + `after = ["a"]`, "not in the plan": onePlan + `after = ["b"]`,
		"task.owns": with("own", "owns"), "task.check.cmd": with("run", "cmd"), "short id": with(`"a"`, `"../a"`), "one of: app": onePlan + `repo = "web"`,
		"from the top": with("./src/", "../x"), "close its": with("./src/", "a["), "give it a check": strings.Split(onePlan, "check")[0],
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOverstep(t *testing.T) {
	for script, want := range map[string]string{
		`git commit -m "git push"`: "", "grep sudo x": "", "npm publish --dry-run": "", "git stash push": "", "": "",
		"make && /usr/bin/git -C x push": "git push", `bash -lc "gh pr create"`: "gh pr create", `sudo tee "cut sh…`: "sudo",
		"timeout 60 env CI=1 git push": "git push", "env": "", "timeout 60 grep sudo x": "",
		"cd x\ngit push": "git push", "$MAKE all; git push": "git push", "git push\n)": "git push", "cat <<E\ngit push\nE": "",
		"git -c alias.up=push up": "git push", "xargs -n1 git push": "git push",
	} {
		if got := overstep(script); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestNoQuestionIsLost(t *testing.T) {
	for _, reply := range []string{
		`{"status":"done","questions":["Why?"]}`, `{"status":"done","questions":"Why?"}`, `{"changed":3,"questions":["Why?"]}`, "- Why?\r\n```json\r\n" + done + "\r\n```",
	} {
		is.New(t).Equal(readReport(reply).Questions, []string{"Why?"})
	}
}

func FuzzReply(f *testing.F) {
	f.Add(`I wrote func() { {"a":1} }. ` + "\n```json\n" + `{"status":"done","changed":["}"]}` + "\n```")
	f.Add(`{{"{`)
	f.Add(`sh -c "sh"`)
	f.Fuzz(func(t *testing.T, text string) {
		overstep(text)
		readReport(text)
	})
}
