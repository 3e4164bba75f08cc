// Command orchestrate runs a written plan on a git repository, with Codex or
// Claude Code as the workers and no fleet.
//
//	go run ./examples/orchestrate -repo DIR PLAN.toml
//	go run ./examples/orchestrate -resume RUN [ANSWER]
//
// The plan.toml beside this file works in any repository that has a commit.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
)

func main() {
	repo := flag.String("repo", ".", "the checkout")
	host := flag.String("host", "codex", "the workers' CLI: codex or claude")
	branch := flag.String("branch", "", "a new branch for the accepted work (default the one checked out)")
	resume := flag.String("resume", "", "the id of a held or interrupted run")
	flag.Parse()
	if flag.NArg() > 1 || flag.NArg() == 0 && *resume == "" {
		fmt.Fprintln(os.Stderr, "usage: orchestrate [flags] PLAN.toml, or orchestrate -resume RUN [ANSWER]")
		flag.PrintDefaults()
		os.Exit(2)
	}
	job := coord.Job{Repos: []string{*repo}, Worker: coord.Model{Host: *host}, Branch: *branch}
	if err := run(job, *resume, flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "orchestrate:", err)
		os.Exit(1)
	}
}

func run(job coord.Job, resume, arg string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	c := &coord.Coordinator{
		Root:  hermit.Root(filepath.Join(cache, "hermit-orchestrate")),
		Hosts: map[string]hermit.Host{"codex": &codex.Host{Bin: os.Getenv("CODEX_BIN")}, "claude": &claude.Host{Bin: os.Getenv("CLAUDE_BIN")}},
		Log:   slog.Default(),
	}
	var r *coord.Run
	if resume != "" {
		r, err = c.Resume(ctx, resume, coord.Answer{Text: arg})
	} else if job.Plan, err = coord.ReadPlan(arg); err == nil {
		r, err = c.Start(ctx, job)
	}
	if r != nil {
		fmt.Print(r.Report())
	}
	if err == nil && r.State != coord.Accepted {
		return errors.New("nothing was delivered")
	}
	return err
}
