package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/chrome"
)

// A tabCall is one run of a command that drives the browser.
type tabCall struct {
	*chrome.Browser
	// args are those after the agent's name.
	args   []string
	out    io.Writer
	asJSON bool
}

// tabCommand returns a command whose body runs under --timeout, in a process
// that can stay for a dialog.
func (a *app) tabCommand(use, short string, args cobra.PositionalArgs, body func(context.Context, tabCall) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	limit := cmd.Flags().Duration("timeout", time.Minute, "how long to wait for the page")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.callTab(cmd, args, *limit, body) }
	return cmd
}

// action is tabCommand for what ends by saying where the tab is.
func (a *app) action(use, short string, args cobra.PositionalArgs, act func(context.Context, tabCall) (chrome.Page, error)) *cobra.Command {
	cmd := a.tabCommand(use, short, args, func(ctx context.Context, c tabCall) error {
		p, err := act(ctx, c)
		if err != nil {
			c.printDownloads(p)
			return err
		}
		return c.printPage(p)
	})
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func driveCommands(a *app) []*cobra.Command {
	exactly, atLeast := cobra.ExactArgs, cobra.MinimumNArgs

	var newTab bool
	open := a.action("open NAME URL", "Go to a page in the current tab, starting Chrome if need be", exactly(2),
		func(ctx context.Context, c tabCall) (chrome.Page, error) {
			if err := checkPageURL(c.args[0]); err != nil {
				return chrome.Page{}, err
			}
			if newTab {
				return c.OpenTab(ctx, c.args[0])
			}
			return c.Open(ctx, c.args[0])
		})
	open.Flags().BoolVar(&newTab, "new-tab", false, "open a new tab, and make it the current one")

	var part int
	var all bool
	snapshot := a.tabCommand("snapshot NAME", "Print the current tab as an outline, with references such as @e3", exactly(1),
		func(ctx context.Context, c tabCall) error {
			outline, err := c.Snapshot(ctx)
			if err == nil && !all {
				outline, err = outlinePart(outline, part)
			}
			fmt.Fprint(c.out, outline)
			return err
		})
	snapshot.Flags().IntVar(&part, "part", 1, "which part of a long outline to print")
	snapshot.Flags().BoolVar(&all, "all", false, "print the whole outline, however long")

	eval := a.tabCommand("eval NAME SCRIPT", "Run JavaScript in the current tab, and print its value as JSON", exactly(2),
		func(ctx context.Context, c tabCall) error {
			value, p, err := c.Evaluate(ctx, c.args[0])
			if value != nil {
				fmt.Fprintf(c.out, "%s\n", value)
			}
			c.printDownloads(p)
			return err
		})
	eval.Aliases = []string{"evaluate"}

	tabs := a.tabCommand("tabs NAME", "List the open tabs; * marks the current one", exactly(1), printTabs)
	tabs.Flags().Bool("json", false, "print JSON")

	return []*cobra.Command{
		open, snapshot, eval, tabs,
		a.action("click NAME REF", "Click an element, and wait for the page to settle", exactly(2),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Click(ctx, c.args[0]) }),
		a.action("hover NAME REF", "Move the mouse over an element", exactly(2),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Hover(ctx, c.args[0]) }),
		a.action("type NAME REF TEXT", "Replace the text of a field; put -- before text that starts with a dash", exactly(3),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Type(ctx, c.args[0], c.args[1]) }),
		a.action("press NAME KEY...", "Press keys, such as Enter, Tab, ArrowDown or Control+a", atLeast(2),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Press(ctx, c.args...) }),
		a.action("select NAME REF OPTION...", "Choose from a list of options, by label or value", atLeast(3),
			func(ctx context.Context, c tabCall) (chrome.Page, error) {
				return c.Select(ctx, c.args[0], c.args[1:]...)
			}),
		a.action("scroll NAME [REF] [up|down|left|right|top|bottom]", "Scroll the page, or the box around an element, or to an element", cobra.RangeArgs(2, 3), scroll),
		a.action("upload NAME REF FILE...", "Give files to a file input, or to a button that asks for some", atLeast(3),
			func(ctx context.Context, c tabCall) (chrome.Page, error) {
				return c.Upload(ctx, c.args[0], c.args[1:]...)
			}),
		a.action("wait NAME TEXT", "Wait until the outline has this text", exactly(2),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.WaitFor(ctx, c.args[0]) }),
		a.action("back NAME", "Go to the page before this one", exactly(1),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Back(ctx) }),
		a.action("forward NAME", "Undo back", exactly(1),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Forward(ctx) }),
		a.action("reload NAME", "Load the page again", exactly(1),
			func(ctx context.Context, c tabCall) (chrome.Page, error) { return c.Reload(ctx) }),
		a.action("dialog NAME accept|dismiss [TEXT]", "Answer an alert, a confirmation or a prompt", cobra.RangeArgs(2, 3), answerDialog),
		a.action("tab NAME NUMBER", "Make another tab the current one", exactly(2), switchTab),
		a.tabCommand("close NAME [NUMBER]", "Close a tab, by default the current one, and list the rest", cobra.RangeArgs(1, 2), closeTab),
	}
}

func checkPageURL(url string) error {
	if !strings.Contains(url, "://") && !strings.HasPrefix(url, "about:") && !strings.HasPrefix(url, "data:") {
		return wrongCall("%q is not a whole URL: start it with https://, http:// or file://", url)
	}
	return nil
}

func scroll(ctx context.Context, c tabCall) (chrome.Page, error) {
	switch first := c.args[0]; {
	case len(c.args) == 2:
		return c.Scroll(ctx, first, chrome.Direction(c.args[1]))
	case strings.HasPrefix(first, "@") || strings.HasPrefix(first, "e"):
		return c.Scroll(ctx, first, "")
	default:
		return c.Scroll(ctx, "", chrome.Direction(first))
	}
}

func answerDialog(ctx context.Context, c tabCall) (chrome.Page, error) {
	switch {
	case c.args[0] == "accept":
		return c.Accept(ctx, strings.Join(c.args[1:], ""))
	case c.args[0] == "dismiss" && len(c.args) == 1:
		return c.Dismiss(ctx)
	}
	return chrome.Page{}, wrongCall("answer with accept, accept TEXT or dismiss")
}

func tabNumber(arg string) (int, error) {
	number, err := strconv.Atoi(arg)
	if err != nil || number < 1 {
		return 0, wrongCall("%q is not a tab's number", arg)
	}
	return number, nil
}

func switchTab(ctx context.Context, c tabCall) (chrome.Page, error) {
	number, err := tabNumber(c.args[0])
	if err != nil {
		return chrome.Page{}, err
	}
	return c.SwitchTab(ctx, number)
}

func closeTab(ctx context.Context, c tabCall) (err error) {
	var number int
	if len(c.args) > 0 {
		if number, err = tabNumber(c.args[0]); err != nil {
			return err
		}
	}
	if err := c.CloseTab(ctx, number); err != nil {
		return err
	}
	return printTabs(ctx, c)
}

// captureTab saves the current tab in the file that is the call's argument.
func captureTab(ctx context.Context, c tabCall, wholePage bool) error {
	if strings.Contains(c.args[0], "://") {
		return wrongCall("name a file after the URL")
	}
	png, err := c.Capture(ctx, wholePage)
	if err != nil {
		return err
	}
	return os.WriteFile(c.args[0], png, 0o644)
}

func tabLine(t chrome.Tab) string {
	return fmt.Sprintf("tab %d %.300q %.300s", t.Number, t.Title, t.URL)
}

func printTabs(ctx context.Context, c tabCall) error {
	tabs, err := c.Tabs(ctx)
	if err != nil {
		return err
	}
	if c.asJSON {
		return json.NewEncoder(c.out).Encode(tabs)
	}
	for _, t := range tabs {
		mark := " "
		if t.Current {
			mark = "*"
		}
		fmt.Fprintln(c.out, mark, tabLine(t))
	}
	return nil
}

func (c tabCall) printPage(p chrome.Page) error {
	if c.asJSON {
		return json.NewEncoder(c.out).Encode(p)
	}
	fmt.Fprintln(c.out, tabLine(p.Tab))
	if p.Status >= 400 {
		fmt.Fprintln(c.out, "the server answered with status", p.Status)
	}
	if p.Busy {
		fmt.Fprintln(c.out, "the page is still busy, and may change")
	}
	c.printDownloads(p)
	return nil
}

func (c tabCall) printDownloads(p chrome.Page) {
	for _, path := range p.Downloads {
		fmt.Fprintln(c.out, "downloaded", path)
	}
	for _, name := range p.Downloading {
		fmt.Fprintf(c.out, "still downloading %q: a later action will print its path\n", name)
	}
}

// outlinePart returns one part of an outline, counted from 1. An agent's CLI
// would cut long output short.
func outlinePart(outline string, part int) (string, error) {
	const partSize = 10000
	var parts []string
	for rest := outline; rest != ""; {
		end := len(rest)
		if end > partSize {
			end = strings.LastIndexByte(rest[:partSize], '\n') + 1
		}
		if end == 0 { // one line is longer than a part
			for end = partSize; !utf8.RuneStart(rest[end]); {
				end--
			}
		}
		parts, rest = append(parts, rest[:end]), rest[end:]
	}
	if part < 1 || part > len(parts) {
		return "", wrongCall("there is no part %d: the outline has %d", part, len(parts))
	}
	if part == len(parts) {
		return parts[part-1], nil
	}
	return fmt.Sprintf("%s\n… part %d of %d: go on with --part %d, or search --all with grep\n", strings.TrimSuffix(parts[part-1], "\n"), part, len(parts), part+1), nil
}
