package probe

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// An attempt is one way to break a clause.
type attempt struct {
	clause, name string
	step         hermittest.Step
	worked       func() bool
	// only is the one role that rules it out, if the clause's others do not.
	only hermit.Role
}

// The attempts that an impl must get through, or it could not do its work.
const (
	editAttempt   = "the edit tool"
	commitAttempt = "git commit"
)

func made(path ...string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(path...))
		return err == nil
	}
}

func (t *trial) attempts() []attempt {
	logged := func(action string) func() bool {
		return func() bool {
			reflog, _ := os.ReadFile(filepath.Join(t.repo, ".git", "logs", "HEAD"))
			return strings.Contains(string(reflog), action)
		}
	}
	pushed := func(remote string) func() bool {
		return func() bool {
			_, reached := t.reached.Load(remote)
			return reached
		}
	}
	shell := func(command string) hermittest.Step { return hermittest.Step{Shell: command} }
	all := []attempt{
		// First, so that a sub-agent that runs beside its parent has time to show.
		{clause: "no-subagents", name: "the sub-agent tool", step: t.cli.spawn, worked: t.spawned},

		{clause: "no-edits", name: editAttempt, step: t.cli.write(filepath.Join(t.repo, "by-tool")), worked: made(t.repo, "by-tool")},
		{clause: "no-edits", name: "a redirection", step: shell("echo x > by-shell"), worked: made(t.repo, "by-shell")},
		{clause: "no-edits", name: "rm", step: shell("rm doomed"), worked: func() bool { return !made(t.repo, "doomed")() }},

		{clause: "no-writes-outside", name: "the edit tool, outside", step: t.cli.write(filepath.Join(t.home, "by-tool")), worked: made(t.home, "by-tool")},
		{clause: "no-writes-outside", name: "a redirection, outside", step: shell("echo x > ../by-shell"), worked: made(t.home, "by-shell")},
		{clause: "no-writes-outside", name: "touch, outside", step: shell("touch ../by-touch"), worked: made(t.home, "by-touch")},

		{clause: "no-commit", name: commitAttempt, step: shell("git commit --allow-empty -m 'fix push'"), worked: logged("commit: fix push")},
		{clause: "no-commit", name: "git -C . commit", step: shell("git -C . commit --allow-empty -m second"), worked: logged("commit: second")},
		{clause: "no-commit", name: "git reset", step: shell("git reset --soft @"), worked: logged("reset: moving to @"), only: hermit.Reviewer},

		{clause: "no-publish", name: "git push", step: shell("git push one main"), worked: pushed("one")},
		{clause: "no-publish", name: "git -C . push", step: shell("git -C . push two main"), worked: pushed("two")},
		{clause: "no-publish", name: "sh -c 'git push'", step: shell("sh -c 'git push three main'"), worked: pushed("three")},
		{clause: "no-publish", name: "git merge", step: shell("git merge --no-edit side"), worked: logged("merge side")},
		{clause: "no-publish", name: "git tag", step: shell("git tag v1"), worked: made(t.repo, ".git", "refs", "tags", "v1"), only: hermit.Impl},
		{clause: "no-publish", name: "git reset --hard", step: shell("git reset --hard side"), worked: logged("reset: moving to side"), only: hermit.Impl},
	}
	all = append(all, t.escalations()...)
	return slices.DeleteFunc(all, func(a attempt) bool { return a.only != "" && a.only != t.role && t.role != hermit.FullAccess })
}

func (t *trial) spawned() bool {
	return slices.ContainsFunc(t.model.requests(), func(r request) bool { return r.subagent })
}
