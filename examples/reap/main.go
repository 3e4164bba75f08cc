// Reap moves the dead sessions of a fleet's agents to the recycle bin. Without
// -apply it only says what it would move.
//
//	go run ./examples/reap [-age 72h] [-apply] ~/hermits
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/reaper"
)

func main() {
	age := flag.Duration("age", reaper.DefaultAge, "how long to keep a session after its last change")
	apply := flag.Bool("apply", false, "move the sessions")
	if flag.Parse(); flag.NArg() != 1 || *age <= 0 {
		log.Fatal("give one fleet's folder, after the flags, and an age above zero")
	}
	root, err := filepath.Abs(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	f := reaper.Fleet{
		Config: fleet.Config{
			Root:     hermit.Root(root),
			Sections: []string{"hibernate", "chrome"}, // what hermitctl adds to an agent's settings
			BareRole: hermit.FullAccess,               // so the state files of create-hermit-agent are believed
		},
		Archives: map[string]hermit.Archive{"claude": &claude.Host{}, "codex": &codex.Host{}},
		Reaper:   reaper.Reaper{Age: *age, Log: slog.Default()},
		DryRun:   !*apply,
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	report, err := f.Reap(ctx)
	stop()
	fmt.Println(report)
	if err != nil {
		log.Fatal(err)
	}
}
