package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"mvdan.cc/sh/v3/syntax"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

const readme = "../../README.md"

// manual returns the text of the README and of each page, by path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	is.New(t).NoErr(err)
	pages := map[string]string{}
	for _, path := range append(paths, readme) {
		data, err := os.ReadFile(path)
		is.New(t).NoErr(err)
		pages[path] = string(data)
	}
	return pages
}

// codeBlocks calls check with each block of a language, and requires one.
func codeBlocks(t *testing.T, language string, check func(page, code string)) {
	found := 0
	for page, text := range manual(t) {
		for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
			check(page, m[1])
			found++
		}
	}
	is.New(t).True(found > 0)
}

func TestTheManualsGoCodeBuildsAndTheREADMEsRuns(t *testing.T) {
	t.Parallel()
	w, programs := newWorld(t), map[string]string{}
	codeBlocks(t, "go", func(page, code string) { programs[page] = buildSource(t, code, racesOf(t)) })

	w.useCodex().Script(step{Text: "It runs agents."})
	cmd := exec.Command(programs[readme])
	cmd.Dir, cmd.Env = w.home, w.env
	out, err := cmd.CombinedOutput()
	is.New(t).NoErr(err)
	is.New(t).Equal(string(out), "It runs agents. <nil>\n")
}

func TestTheManualsCommandsExist(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	codeBlocks(t, "sh", func(page, code string) {
		file, err := syntax.NewParser().Parse(strings.NewReader(code), page)
		if err != nil {
			t.Error(err)
			return
		}
		for node := range syntax.Preorder(file) {
			call, ok := node.(*syntax.CallExpr)
			if !ok || len(call.Args) < 2 || call.Args[0].Lit() != "hermitctl" {
				continue
			}
			command := call.Args[1].Lit()
			help := w.ok(command, "--help")
			path := []string{command}
			for _, word := range call.Args[2:] {
				if !strings.Contains(help, "Available Commands") || !strings.Contains(help, "\n  "+word.Lit()+" ") {
					break
				}
				path = append(path, word.Lit())
				help = w.ok(append(path, "--help")...)
			}
			for _, word := range call.Args[2:] {
				if flag := regexp.MustCompile(`^\[?(--[a-z-]+)`).FindStringSubmatch(word.Lit()); flag != nil && !strings.Contains(help, flag[1]+" ") {
					t.Errorf("%s: hermitctl %s has no %s", page, command, flag[1])
				}
			}
		}
	})
	reference := manual(t)["../../docs/commands.md"]
	for _, m := range regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(w.ok("--help"), -1) {
		if !regexp.MustCompile("`" + m[1] + "[ `]").MatchString(reference) {
			t.Errorf("docs/commands.md lacks %s", m[1])
		}
	}
}

func TestTheManualsFilesAreAccepted(t *testing.T) {
	t.Parallel()
	codeBlocks(t, "toml", func(_, code string) {
		w := newWorld(t)
		w.useEcho()
		w.newQuiet("asst")
		if strings.HasPrefix(code, "# hermit.toml") || !regexp.MustCompile(`^# \S+\.toml`).MatchString(code) {
			w.write("hermit.toml", code)
		} else {
			w.write("asst.toml", code)
		}
		fleet := w.up()
		w.ok("chrome", "port", "asst")
		w.ok("reap", "--dry-run")
		problems := slices.DeleteFunc(w.status().Problems, func(p string) bool { // which is the manual's next step
			return strings.Contains(code, "[cluster]") && strings.Contains(p, "`hermitctl cluster login`")
		})
		is.New(t).Equal(problems, []string{})
		fleet.stop()
	})
	codeBlocks(t, "markdown", func(_, code string) {
		w := newWorld(t)
		w.write("a/cron/task.md", code)
		tasks, err := schedule.List(hermit.Agent{Root: hermit.Root(w.root), Name: "a"})
		is.New(t).NoErr(err)
		is.New(t).True(tasks[0].Next.After(tasks[0].Last))
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for page, text := range pages {
		if page != readme && !strings.Contains(pages[readme], "(docs/"+filepath.Base(page)) {
			t.Errorf("the README does not list %s", page)
		}
		prose := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(text, "")
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			headings := regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(pages[target], -1)
			_, err := os.Stat(target)
			if err != nil || m[2] != "" && !slices.ContainsFunc(headings, func(h []string) bool {
				return regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(h[1]), " ", "-"), "") == m[2]
			}) {
				t.Errorf("%s: the link %s leads nowhere", page, m[0])
			}
		}
	}
}
