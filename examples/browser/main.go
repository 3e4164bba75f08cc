// Browser opens a page in an agent's own Chrome and prints its title. It needs
// no fleet: the agent is a folder, made if need be. Chrome stays up with its
// logins for the next run, until -stop.
//
//	go run ./examples/browser -dir /tmp/agents/scout https://go.dev
//	go run ./examples/browser -dir /tmp/agents/scout -stop
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("dir", "", "the agent's folder; those beside it are its siblings")
	stop := flag.Bool("stop", false, "stop the agent's Chrome")
	flag.Parse()
	if *dir == "" || *stop == (flag.NArg() == 1) {
		log.Print("usage: browser -dir FOLDER (URL | -stop)")
		os.Exit(2)
	}
	if err := run(*dir, flag.Arg(0), *stop); err != nil {
		log.Fatal(err)
	}
}

func run(dir, url string, stop bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	browser := &chrome.Browser{
		Agent: hermit.Agent{Root: hermit.Root(filepath.Dir(dir)), Name: filepath.Base(dir)},
		Bin:   os.Getenv("CHROME_BIN"),
	}
	if stop {
		return browser.Stop(ctx)
	}

	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	endpoint, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	tab, closeTab, err := browser.Attach(ctx)
	if err != nil {
		return err
	}
	defer closeTab()
	if err := chromedp.Do(tab, chromedp.Navigate(url)); err != nil {
		return fmt.Errorf("open %s: %w", url, err)
	}
	title, err := chromedp.Run(tab, chromedp.Title())
	if err == nil {
		fmt.Printf("port %d: %s\n", endpoint.Port, title)
	}
	return err
}
