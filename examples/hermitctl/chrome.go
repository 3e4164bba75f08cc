package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/chrome/chromefleet"
)

func chromeCommands(a *app) []*cobra.Command {
	type body func(ctx context.Context, b *chrome.Browser, args []string) error
	sub := func(use, short string, args int, run body) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(args), RunE: func(cmd *cobra.Command, args []string) error {
			b, err := a.browser(args[0])
			if err != nil {
				return err
			}
			return run(cmd.Context(), b, args[1:])
		}}
	}

	port := sub("port NAME", "Print the agent's DevTools port: the recorded one, else the hashed one", 1,
		func(_ context.Context, b *chrome.Browser, _ []string) error {
			port, err := b.Port()
			if err == nil {
				fmt.Println(port)
			}
			return err
		})
	start := sub("start NAME", "Start the agent's Chrome unless it runs; it outlives this command", 1,
		func(ctx context.Context, b *chrome.Browser, _ []string) error { return a.launch(ctx, b.Start) })
	restart := sub("restart NAME", "Stop and start the agent's Chrome", 1,
		func(ctx context.Context, b *chrome.Browser, _ []string) error { return a.launch(ctx, b.Restart) })
	stop := sub("stop NAME", "Stop the agent's Chrome, keeping its logins and its port", 1,
		func(ctx context.Context, b *chrome.Browser, _ []string) error {
			defer a.stderr.Progress("Stopping Chrome")()
			return b.Stop(ctx)
		})

	var asJSON bool
	status := sub("status NAME", "Say whether the agent's own Chrome answers on its port", 1,
		func(ctx context.Context, b *chrome.Browser, _ []string) error {
			return printChromeStatus(ctx, b, asJSON)
		})
	status.Flags().BoolVar(&asJSON, "json", false, "print JSON")

	var limit time.Duration
	screenshot := sub("screenshot NAME [URL] FILE", "Save the current tab as a PNG, or the whole page at a URL", 3,
		func(ctx context.Context, b *chrome.Browser, args []string) error {
			if u, err := url.Parse(args[0]); err != nil || !u.IsAbs() {
				return wrongCall("%q is not a whole URL: start it with https://, http:// or file://", args[0])
			}
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			defer a.stderr.Progress("Loading " + args[0])()
			png, err := b.Screenshot(ctx, args[0])
			if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("%s did not load within %v: allow more with --timeout", args[0], limit)
			} else if err != nil {
				return err
			}
			return os.WriteFile(args[1], png, 0o644)
		})
	screenshot.Flags().DurationVar(&limit, "timeout", 2*time.Minute, "how long to wait for the page")
	whole := screenshot.Flags().Bool("full", false, "save all of the current tab's page, not only what is in view")
	ofURL := screenshot.RunE
	screenshot.Args = cobra.RangeArgs(2, 3)
	screenshot.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 3 {
			return ofURL(cmd, args)
		}
		return a.callTab(cmd, args, limit, func(ctx context.Context, c tabCall) error { return captureTab(ctx, c, *whole) })
	}

	cmd := &cobra.Command{Use: "chrome", Short: "Run and drive an agent's own Chrome"}
	cmd.AddCommand(port, a.whileFleetResponds(start), a.whileFleetResponds(stop), a.whileFleetResponds(restart), status, screenshot)
	cmd.AddCommand(driveCommands(a)...)
	return []*cobra.Command{cmd}
}

// launch starts Chrome, and prints where it listens.
func (a *app) launch(ctx context.Context, start func(context.Context) (chrome.Endpoint, error)) error {
	stop := a.stderr.Progress("Starting Chrome")
	e, err := start(ctx)
	stop()
	return printEndpoint(e, err)
}

func printEndpoint(e chrome.Endpoint, err error) error {
	if err == nil {
		fmt.Printf("running on http://127.0.0.1:%d (pid %d)\n", e.Port, e.PID)
	}
	return err
}

func printChromeStatus(ctx context.Context, b *chrome.Browser, asJSON bool) error {
	endpoint, err := b.Endpoint(ctx)
	running := err == nil
	if errors.Is(err, chrome.ErrNotRunning) {
		endpoint.Port, err = b.Port()
	}
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(struct {
			Running bool `json:"running"`
			chrome.Endpoint
		}{running, endpoint})
	case running:
		return printEndpoint(endpoint, nil)
	}
	fmt.Printf("stopped (port %d)\n", endpoint.Port)
	return nil
}

// browser returns the Chrome that an agent uses.
func (a *app) browser(name string) (*chrome.Browser, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	b, err := chromefleet.Browser(config, name)
	if err != nil {
		return nil, err
	}
	b.Bin = cmp.Or(os.Getenv("CHROME_BIN"), b.Bin)
	return b, nil
}
