package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/hermit/coord"
)

func receiptCommand(a *app) *cobra.Command {
	var (
		in     coord.Inspection
		checks []string
	)
	cmd := &cobra.Command{
		Use:   "receipt --repo DIR --base REF [--own GLOB]... [--check CMD]... [--out FILE]",
		Short: "Take the evidence for a change, as JSON; exit 0 only if it passes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if in.Base == "" {
				return wrongCall("name with --base the revision that the change began at")
			}
			if in.Timeout < 0 {
				return wrongCall("--check-timeout must be positive")
			}
			for _, command := range checks {
				in.Checks = append(in.Checks, coord.Check{Run: command})
			}
			stop := a.stderr.Progress("Taking the evidence and running the checks")
			r, err := in.Take(cmd.Context())
			stop()
			if err != nil {
				return err
			}
			if err := printJSON(r); err != nil {
				return err
			}
			if in.SavedAs != "" {
				data, _ := json.MarshalIndent(r, "", "  ") // it was encoded just now
				err = os.WriteFile(in.SavedAs, append(data, '\n'), 0o644)
			}
			for _, f := range r.Findings {
				err = errors.Join(err, errors.New(chat.Inert(f.Error())))
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&in.Repo, "repo", ".", "the checkout")
	f.StringVar(&in.Base, "base", "", "the revision that the change began at")
	f.StringVar(&in.Task, "task", "", "a name for the receipt")
	f.StringArrayVar(&in.Own, "own", nil, "a file, folder or glob that may change, from the top of the checkout; may be repeated (default all)")
	f.StringArrayVar(&checks, "check", nil, "a shell command that must exit 0; may be repeated")
	f.DurationVar(&in.Timeout, "check-timeout", 0, "the time limit of a check (default 10m)")
	f.StringVar(&in.SavedAs, "out", "", "also save the receipt in this file")
	cmd.AddCommand(&cobra.Command{
		Use:   "verify FILE",
		Short: "Exit 0 only if a receipt passed and is still fresh",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			var r coord.Receipt
			// PowerShell's > saves UTF-16.
			if err := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop))).Decode(&r); err != nil {
				return fmt.Errorf("%s is not a receipt: %w", args[0], err)
			}
			if err := r.Verify(cmd.Context()); err != nil {
				return errors.New(chat.Inert(err.Error()))
			}
			fmt.Println("The receipt passed, and is fresh.")
			return nil
		},
	})
	return cmd
}
