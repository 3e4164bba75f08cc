package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/hermit/backup"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE [NAME...]",
		Short: "Write the fleet, or some agents, to one archive with their conversations",
		Long: "Write workspaces, settings, tokens, queues, records and conversations to FILE, or with - to the standard\n" +
			"output. The fleet may be running. No CLI's login is taken, nor a folder that `dir` names. With names,\n" +
			"only those agents are. Exit 1 if the archive lacks something that could not be read.",
		Example: "  hermitctl backup ~/fleet.tar.gz\n  hermitctl backup - scout | ssh server hermitctl restore -",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			file := args[0]
			if agents, _ := config.Root.Names(); slices.Contains(agents, file) { // the backup reports an error
				return wrongCall("%s is an agent, and the file comes first: hermitctl backup %[1]s.tar.gz %[1]s", file)
			}
			if file == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
				return wrongCall("an archive is not for a terminal: name a file, or add a pipe")
			}
			report, err := transfer(cmd.Context(), &a.stderr, "Backing up", func(ctx context.Context, progress func(backup.Progress)) (backup.Report, error) {
				return writeBackup(ctx, file, config, backup.Options{Agents: args[1:], Progress: progress})
			})
			if err != nil {
				return err
			}
			if isStream(file) {
				printTransfer(os.Stderr, "Backed up "+contents(report)+".", report)
			} else {
				printTransfer(os.Stdout, "Backed up "+contents(report)+" to "+file+". It holds your tokens, so keep it private.", report)
			}
			if len(report.Missing) > 0 {
				printLines(os.Stderr, "Could not read ", report.Missing)
				return errors.New("the archive can be restored, but lacks what could not be read")
			}
			return nil
		},
	}
}

// isStream reports a name for something that is written to, and not replaced.
func isStream(file string) bool {
	info, err := os.Stat(file)
	return file == "-" || file == "/dev/stdout" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func writeBackup(ctx context.Context, file string, config fleet.Config, o backup.Options) (_ backup.Report, err error) {
	if !isStream(file) {
		return backup.WriteFile(ctx, file, config, o)
	}
	out := os.Stdout
	if file != "-" && file != "/dev/stdout" {
		if out, err = os.OpenFile(file, os.O_WRONLY, 0); err != nil {
			return backup.Report{}, err
		}
		defer out.Close()
	}
	if info, err := out.Stat(); err == nil && info.Mode().IsRegular() {
		_ = out.Chmod(0o600) // the shell made it, perhaps on a disk that has no modes
	}
	return backup.Write(ctx, out, config, o)
}

func restoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE [NAME...]",
		Short: "Restore a fleet, or add agents to this one, from a backup",
		Long: "Restore from FILE, or with - from the standard input, under this home and root. A whole fleet needs a\n" +
			"root with no agents. Named agents join any fleet, also a running one. Nothing is overwritten, and a\n" +
			"failure or Ctrl-C leaves nothing behind.",
		Example: "  hermitctl restore ~/fleet.tar.gz\n  hermitctl restore ~/fleet.tar.gz scout",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			in := os.Stdin
			if args[0] != "-" {
				if in, err = os.Open(args[0]); err != nil {
					return err
				}
				defer in.Close()
			} else if term.IsTerminal(int(in.Fd())) {
				return wrongCall("an archive does not come from a terminal: name a file, or add a pipe")
			}
			report, err := transfer(cmd.Context(), &a.stderr, "Restoring", func(ctx context.Context, progress func(backup.Progress)) (backup.Report, error) {
				return backup.Restore(ctx, in, config, backup.Options{Agents: args[1:], Progress: progress})
			})
			if err != nil {
				return fmt.Errorf("%w. Nothing was restored", err)
			}
			if _, err := os.Stat(selfPath(config.Root)); err != nil { // hooks in the workspaces run it
				if err := keepSelf(config.Root); err != nil {
					report.Notes = append(report.Notes, "Could not "+err.Error()+". `hermitctl up` tries again.")
				}
			}
			printTransfer(os.Stdout, "Restored "+contents(report)+" in "+string(config.Root)+".", report)
			if reload(cmd.Context(), config.Root) == nil {
				fmt.Println("The running fleet has taken that in. For a move, now run `hermitctl rm` in the old place.")
			} else {
				fmt.Println("Next, stop the original if it still runs, sign in to the CLIs here, and run `hermitctl doctor` and `hermitctl up`.")
			}
			return nil
		},
	}
}

// transfer shows the progress of work, and lets it clean up after a lost terminal
// or a closed pipe too.
func transfer(ctx context.Context, stderr *console.Stderr, doing string, work func(context.Context, func(backup.Progress)) (backup.Report, error)) (backup.Report, error) {
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	defer stderr.Progress(doing)()
	every := 2 * time.Second // a line of the log
	if console.Interactive(os.Stderr) {
		every = 0
	}
	last := time.Now()
	report, err := work(ctx, func(p backup.Progress) {
		if time.Since(last) < every {
			return
		}
		last = time.Now()
		what := "the fleet"
		if p.Agent != "" {
			what = fmt.Sprintf("%s (%d of %d)", p.Agent, p.Nth, p.Agents)
		}
		stderr.Step(fmt.Sprintf("%s %s: %s, %s", doing, what, counted(p.Files, "file"), megabytes(p.Bytes)))
	})
	if errors.Is(err, context.Canceled) {
		return report, errors.New("interrupted")
	} else if err != nil {
		return report, errors.New(onOneLine(err.Error()))
	}
	return report, nil
}

func contents(r backup.Report) string {
	who := counted(len(r.Agents), "agent")
	if 0 < len(r.Agents) && len(r.Agents) <= 3 {
		who = strings.Join(r.Agents, ", ")
	}
	return fmt.Sprintf("%s (%s, %s, %s)", who, counted(r.Conversations, "conversation"), counted(r.Files, "file"), megabytes(r.Bytes))
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func megabytes(n int64) string {
	switch {
	case n < 1e6:
		return fmt.Sprintf("%d kB", (n+999)/1000)
	case n < 1e9:
		return fmt.Sprintf("%.1f MB", float64(n)/1e6)
	}
	return fmt.Sprintf("%.2f GB", float64(n)/1e9)
}

func printTransfer(out io.Writer, summary string, r backup.Report) {
	fmt.Fprintln(out, summary)
	printLines(out, "- ", r.Notes)
}

func printLines(out io.Writer, prefix string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, prefix+onOneLine(line))
	}
}

// onOneLine keeps the names of files, which agents choose, from steering the terminal.
func onOneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
