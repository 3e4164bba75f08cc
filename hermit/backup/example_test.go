package backup_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/backup"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

// An agent moves to another root. With hosts in Config.CLIs, its conversations go too.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	laptop := fleet.Config{Root: hermit.Root(filepath.Join(dir, "laptop"))}
	server := fleet.Config{Root: hermit.Root(filepath.Join(dir, "server"))}
	if _, err := workspace.Create(laptop, workspace.Spec{Name: "scout"}); err != nil {
		log.Panic(err)
	}

	path := filepath.Join(dir, "scout.tar.gz")
	if _, err := backup.WriteFile(ctx, path, laptop, backup.Options{Agents: []string{"scout"}}); err != nil {
		log.Panic(err)
	}
	archive, err := os.Open(path)
	if err != nil {
		log.Panic(err)
	}
	defer archive.Close()
	report, err := backup.Restore(ctx, archive, server, backup.Options{})
	fmt.Println(report.Agents, err)
	// Output: [scout] <nil>
}
