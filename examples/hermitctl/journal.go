package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

const (
	// noAgent names the journal of workers and runs that no agent started.
	noAgent   = "hermit"
	sinceHelp = "2h, 3d, today, yesterday, week, month, a time of day or a date"
)

// logOptions are the flags of `log`.
type logOptions struct {
	asJSON, follow, full bool
	since                string
	query                journal.Query
}

func logCommand(a *app) *cobra.Command {
	var o logOptions
	cmd := &cobra.Command{
		Use:   "log NAME",
		Short: "Show what an agent was asked, did and answered",
		Long:  "Show the end of an agent's journal, whether or not the fleet is running.\nThe name " + noAgent + " has the workers and runs that no agent started.",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print a line of JSON for each entry")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on printing entries as they come")
	cmd.Flags().BoolVar(&o.full, "full", false, "show the input and results of tools")
	cmd.Flags().StringVar(&o.since, "since", "", "show all from then on: "+sinceHelp)
	cmd.Flags().StringVar(&o.query.Grep, "grep", "", "show only entries with this text, in any case")
	cmd.Flags().IntVarP(&o.query.Limit, "last", "n", 200, "show this many entries, or with 0 all")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.query.Limit < 0 {
			return wrongCall("--last must not be negative")
		}
		if cmd.Flags().Changed("since") {
			if o.query.Since, err = journal.ParseSince(o.since, time.Now()); err != nil {
				return wrongCall("--since: %v", err)
			}
			if !cmd.Flags().Changed("last") {
				o.query.Limit = 0
			}
		}
		root, err := a.root()
		if err != nil {
			return err
		}
		if args[0] != noAgent {
			o.query.Agent = args[0]
			others, err := findElsewhere(cmd.Context(), a, args[0])
			if err != nil {
				return err
			}
			if others != nil {
				return o.show(cmd, remoteJournal{cmd.Context(), others})
			}
			if err := checkKnown(a, args[0]); err != nil {
				return err
			}
		}
		return o.show(cmd, &journal.Journal{Root: root})
	}
	return cmd
}

// checkKnown refuses a name that is no agent's. Broken settings do not hide a journal.
func checkKnown(a *app, name string) error {
	if _, err := a.member(name); errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return hermit.CheckName(name)
}

// An entrySource is a journal, on this machine or another.
type entrySource interface {
	Read(journal.Query) ([]journal.Entry, bool, error)
	All(journal.Query) iter.Seq2[journal.Entry, error]
	Follow(context.Context, journal.Query) iter.Seq2[journal.Entry, error]
}

func (o logOptions) show(cmd *cobra.Command, j entrySource) error {
	switch {
	case o.follow:
		return o.print(j.Follow(cmd.Context(), o.query))
	case o.query.Limit == 0:
		return o.print(j.All(o.query))
	}
	page, more, err := j.Read(o.query)
	if err != nil {
		return err
	}
	if more && !cmd.Flags().Changed("last") {
		fmt.Fprintf(os.Stderr, "These are the last %d entries. --since or --last shows earlier ones.\n", len(page))
	}
	return o.print(func(yield func(journal.Entry, error) bool) {
		for _, e := range page {
			if !yield(e, nil) {
				return
			}
		}
	})
}

func (o logOptions) print(entries iter.Seq2[journal.Entry, error]) error {
	out := bufio.NewWriter(os.Stdout)
	printer := journal.Printer{Out: out, Full: o.full}
	write := printer.Print
	if o.asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		write = func(e journal.Entry) error { return encoder.Encode(e) }
	}
	none := true
	for e, err := range entries {
		if err == nil {
			err = write(e)
		}
		if err == nil && o.follow {
			err = out.Flush()
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		none = false
	}
	switch {
	case !none || o.asJSON || o.follow:
	case o.query.Grep != "" || o.since != "":
		fmt.Fprintln(os.Stderr, "No entry matches.")
	default:
		fmt.Fprintln(os.Stderr, "The journal has no entries yet.")
	}
	return out.Flush()
}

func usageCommand(a *app) *cobra.Command {
	var asJSON bool
	var since string
	cmd := &cobra.Command{
		Use:   "usage [NAME]",
		Short: "Show what was spent by day, agent, model and source, and how full the plan is",
		Args:  cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	cmd.Flags().StringVar(&since, "since", "week", "count whole days from then on: "+sinceHelp)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := journal.ParseSince(since, time.Now())
		if err != nil {
			return wrongCall("--since: %v", err)
		}
		report, err := readUsage(cmd.Context(), a, args, from)
		if errors.Is(err, fs.ErrNotExist) && len(args) == 1 && !cmd.Flags().Changed("since") {
			if from, errSince := journal.ParseSince(args[0], time.Now()); errSince == nil { // as in the chat's /usage week
				report, err = readUsage(cmd.Context(), a, nil, from)
			}
		}
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(report)
		}
		_, err = fmt.Print(report)
		return err
	}
	return cmd
}

func readUsage(ctx context.Context, a *app, args []string, from time.Time) (journal.Report, error) {
	config, err := a.config()
	if err != nil {
		return journal.Report{}, err
	}
	j := &journal.Journal{Root: config.Root}
	others := &cluster.Client{Config: config}
	read := func(agent string) (journal.Report, error) {
		if settings, err := cluster.ReadSettings(config); err != nil || settings.URL == "" {
			return j.Report(agent, from) // broken settings do not hide what was spent
		}
		return j.ReportWith(ctx, others.AddTotals, agent, from)
	}
	if len(args) == 0 {
		return read("")
	}
	if err := hermit.CheckName(args[0]); err != nil {
		return journal.Report{}, err
	}
	report, err := read(args[0])
	if machine, _ := others.Find(ctx, args[0]); machine != "" { // the report tells of a failure
		report.Windows = report.Windows[:0] // its login is on that machine
		return report, err
	}
	m, errMember := config.Member(args[0])
	if errors.Is(errMember, fs.ErrNotExist) && len(report.Days) == 0 { // a removed agent's totals stay
		return report, errMember
	}
	account := config.Account(m)
	report.Windows = slices.DeleteFunc(report.Windows, func(w journal.Window) bool { return w.Account != account })
	return report, err
}

// limitLog admits a session to its own agent's journal, and a controller also to
// those of the agents to which it may give work.
func (c *caller) limitLog(cmd *cobra.Command, args []string) error {
	if c.Role != hermit.Controller || args[0] == c.Agent {
		return c.onItself(cmd, args)
	}
	if args[0] == noAgent {
		return c.refuse("read the journal of the user's own workers")
	}
	m, err := c.app.member(args[0])
	if err == nil && m.Role == hermit.FullAccess {
		return c.refuse("read the journal of %s, which has full access", args[0])
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it may be on another machine, which checks its role
	}
	return err
}
