package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/termtext"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/web"
)

func webCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Print a one-time link to the fleet's page",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			if err := offerPage(config, yes); err != nil {
				return err
			}
			return printLink(cmd.Context(), config.Root)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "turn the page on without asking")
	token := &cobra.Command{Use: "token", Short: "Tokens for scripts"}
	token.AddCommand(addTokenCommand(a), listKeysCommand(a, web.Token), revokeCommand(a, web.Token))
	login := &cobra.Command{Use: "login", Short: "The browsers that are logged in"}
	login.AddCommand(listKeysCommand(a, web.Login), revokeCommand(a, web.Login))
	cmd.AddCommand(token, login)
	return cmd
}

func printLink(ctx context.Context, root hermit.Root) error {
	if byAgent(root) {
		return errors.New("the page is on, but a link acts as the owner, so no agent gets one. The user can send /web to the bot")
	}
	link, err := local.Client{Root: root}.Call(ctx, web.LinkOp, "")
	if errors.Is(err, local.ErrNoFleet) {
		return fmt.Errorf("%w, so there is no page: start it with `hermitctl up`, and run this again", err)
	}
	if err == nil {
		fmt.Printf("This link logs one browser in, within 10 minutes:\n%s\n", link)
	}
	return err
}

// offerPage turns the page on if it is off, and the user agrees.
func offerPage(config fleet.Config, agreed bool) error {
	settings, err := web.ReadSettings(config)
	if err != nil || settings.Listen != "" {
		return err
	}
	if !agreed && term.IsTerminal(int(os.Stdin.Fd())) {
		err = onTerminal(func(t *term.Terminal) error {
			t.SetPrompt("The page is off. Turn it on, at " + web.DefaultListen + "? [Y/n] ")
			answer, err := t.ReadLine()
			agreed = strings.HasPrefix(cmp.Or(strings.ToLower(strings.TrimSpace(answer)), "y"), "y")
			return err
		})
		if err != nil {
			return err
		}
	}
	if !agreed {
		return fmt.Errorf("the page is off: `hermitctl web --yes` turns it on, by adding listen = %q under [web] in %s", web.DefaultListen, config.Path(""))
	}
	if err := config.Root.Init(); err != nil {
		return err
	}
	return addWebTable(config.Path(""))
}

func addWebTable(path string) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	table := fmt.Sprintf("\n[web]\nlisten = %q\n", web.DefaultListen)
	if bytes.Contains(old, []byte("\r\n")) {
		table = strings.ReplaceAll(table, "\n", "\r\n")
	}
	text := append(old, table...)
	if toml.Unmarshal(text, &struct{}{}) != nil {
		return fmt.Errorf("%s has a [web] with no address: write listen = %q under it", path, web.DefaultListen)
	}
	if err := hermit.RewriteFile(path, text); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The page is on now, by [web] in %s.\n", path)
	return nil
}

func addTokenCommand(a *app) *cobra.Command {
	var key web.Key
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Make a token, and print it once",
		Long:  "Make a token, and print it once. With no flag it may do all that the page does.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("send") { // an empty name must not mean no limit
				if _, err := config.Member(key.SendTo); err != nil {
					return err
				}
			}
			if !key.ReadOnly && key.SendTo == "" && byAgent(config.Root) {
				return errors.New("a token with no limit approves tools as the owner, so no agent gets one: add --read or --send")
			}
			if err := config.Root.Init(); err != nil {
				return err
			}
			key.Name = args[0]
			secret, err := web.Keys{Root: config.Root}.AddToken(key)
			if err == nil {
				fmt.Println(secret)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&key.ReadOnly, "read", false, "it may only read")
	cmd.Flags().StringVar(&key.SendTo, "send", "", "it may only send to this `AGENT`, as a webhook")
	cmd.MarkFlagsMutuallyExclusive("read", "send")
	return cmd
}

func keysOfKind(a *app, kind web.KeyKind) (web.Keys, []web.Key, error) {
	root, err := a.root()
	if err != nil {
		return web.Keys{}, nil, err
	}
	keys, found := web.Keys{Root: root}, []web.Key{}
	all, err := keys.List()
	for _, k := range all {
		if k.Kind == kind {
			found = append(found, k)
		}
	}
	return keys, found, err
}

func listKeysCommand(a *app, kind web.KeyKind) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the " + string(kind) + "s",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, keys, err := keysOfKind(a, kind)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(keys)
			case len(keys) == 0:
				fmt.Printf("There are no %ss.\n", kind)
				return nil
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tCREATED\tLAST USED\tFOR")
			for _, k := range keys {
				used := "never"
				if !k.Used.IsZero() {
					used = k.Used.Local().Format(time.DateOnly)
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", k.Name, k.Created.Local().Format("2006-01-02 15:04"), used, purposeOf(k))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func purposeOf(k web.Key) string {
	switch {
	case k.Kind == web.Login:
		return termtext.Untab(termtext.Inert(k.Browser))
	case k.ReadOnly:
		return "reading"
	case k.SendTo != "":
		return "sending to " + k.SendTo
	}
	return "everything"
}

func revokeCommand(a *app, kind web.KeyKind) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "rm NAME",
		Short: "Revoke a " + string(kind),
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			keys, _, err := keysOfKind(a, kind)
			if err != nil {
				return err
			}
			if all {
				if err = keys.RevokeLogins(); err == nil {
					fmt.Println("Every browser is logged out, and no earlier link works.")
				}
			} else if err = keys.Revoke(args[0]); err == nil {
				fmt.Println(args[0], "is revoked.")
			}
			return err
		},
	}
	if kind == web.Login {
		cmd.Flags().BoolVar(&all, "all", false, "revoke every login, and every link that is yet to be used")
	}
	return cmd
}
