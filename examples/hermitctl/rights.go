package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/hook"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// A right says which restricted sessions may run a command. The user and
// sessions with full access may run every one. The zero value admits no other.
type right struct {
	// anyone admits every caller, whatever the arguments.
	anyone bool
	roles  []hermit.Role
	// flags are the only ones that those roles may give, beside --root.
	flags string
	// limit, if set, judges the rest of the call.
	limit func(c *caller, cmd *cobra.Command, args []string) error
}

// rights has a row for every command. docs/roles.md shows the same table.
func rights() map[string]right {
	var (
		anyone, userOnly = right{anyone: true}, right{}

		controller = []hermit.Role{hermit.Controller}
		acting     = []hermit.Role{hermit.Restricted, hermit.Impl, hermit.Controller}
		every      = append([]hermit.Role{hermit.Reviewer}, acting...)
	)
	table := map[string]right{
		"version":        anyone,
		"status":         anyone,
		"budget":         anyone,
		"usage":          anyone,
		"cron list":      anyone,
		"chrome port":    anyone,
		"chrome status":  anyone,
		"worker list":    anyone,
		"worker log":     anyone,
		"worker wait":    anyone,
		"task status":    anyone,
		"role list":      anyone,
		"skill status":   anyone,
		"service print":  anyone,
		"receipt verify": anyone,
		"timeout":        anyone, // its command stays in the caller's session

		"notify":  {roles: every, flags: "file home", limit: (*caller).onItself},
		"log":     {roles: every, flags: "json follow full since grep last", limit: (*caller).limitLog},
		"remind":  {roles: every, flags: "tz", limit: (*caller).onItself},
		"receipt": {roles: every, flags: "repo base task own check check-timeout out", limit: (*caller).limitReceipt},

		"cron add":          {roles: acting, flags: "cron every at tz main", limit: (*caller).asItself},
		"cron rm":           {roles: acting, limit: (*caller).asItself},
		"chrome start":      {roles: acting, limit: (*caller).limitBrowser},
		"chrome stop":       {roles: acting, limit: (*caller).limitBrowser},
		"chrome restart":    {roles: acting, limit: (*caller).limitBrowser},
		"chrome screenshot": {roles: acting, flags: "timeout full", limit: (*caller).limitBrowser},

		"send":          {roles: controller, flags: "detach", limit: (*caller).limitTalk},
		"chat":          {roles: controller, limit: (*caller).limitTalk},
		"new":           {roles: controller, flags: "role host model persona yes", limit: (*caller).limitStart},
		"worker spawn":  {roles: controller, flags: "role host model keep-going here base setup mux session timeout json", limit: (*caller).limitStart},
		"worker close":  {roles: controller, limit: (*caller).limitClose},
		"worker send":   {roles: controller, limit: (*caller).limitSteering},
		"worker resume": {roles: controller, limit: (*caller).limitSteering},
		"task stop":     {roles: controller}, // it checks whose run that is
		"task run": {
			roles: controller, limit: (*caller).limitSetup,
			flags: "repo plan host model advisor evidence-advisor branch setup parallel turn-timeout check-timeout json detach",
		},
		"task resume": {roles: controller, flags: "json detach"}, // the coordinator takes no answer from it

		"up":                userOnly,
		"down":              userOnly,
		"restart":           userOnly,
		"rm":                userOnly,
		"token":             userOnly,
		"hibernate":         userOnly,
		"wake":              userOnly,
		"start":             userOnly,
		"stop":              userOnly,
		"attach":            userOnly,
		"sessions":          userOnly,
		"reap":              userOnly,
		"backup":            userOnly,
		"restore":           userOnly,
		"adopt":             userOnly,
		"doctor":            userOnly,
		"budget allow":      userOnly, // it refuses full access too
		"cron run":          userOnly,
		"service install":   userOnly,
		"service uninstall": userOnly,
		"service stopped":   userOnly,
		"hook install":      userOnly,
		"hook uninstall":    userOnly,
		"skill install":     userOnly,
		"skill uninstall":   userOnly,
		"worker pursue":     userOnly,
		"worker watch":      userOnly,
		"role probe":        userOnly,
	}
	for _, name := range []string{"web", "web token add", "web token list", "web token rm", "web login list", "web login rm"} {
		table[name] = userOnly
	}
	for name := range strings.FieldsSeq("login release claim leave") {
		table["cluster "+name] = userOnly
	}
	table["cluster status"] = anyone
	// Chrome is in no sandbox, so only roles that have the network and may change things drive it.
	for name := range strings.FieldsSeq("open snapshot click hover type press select scroll upload wait eval back forward reload dialog tabs tab close") {
		table["chrome "+name] = right{roles: []hermit.Role{hermit.Impl, hermit.Controller}, flags: "timeout json new-tab part all", limit: (*caller).limitBrowser}
	}
	for _, name := range claude.HookNames() {
		table["hook "+name] = anyone
	}
	return table
}

// rowName is a command's path without the program's name.
func rowName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// authorize finds out who calls, and refuses what that caller's role rules out.
func (a *app) authorize(cmd *cobra.Command, args []string) error {
	r := rights()[rowName(cmd)]
	if r.anyone {
		return nil
	}
	root, _ := a.root() // a command that needs one reports the error
	self := root.Self()
	if self == nil || self.Role == hermit.FullAccess {
		return nil
	}
	a.caller = &caller{Owner: *self, app: a}
	return a.caller.judge(r, cmd, args)
}

// byAgent reports whether a model is calling, even one with full access. Such an
// agent or worker in a pane is known only by its variables, as is a receipt's check.
func byAgent(root hermit.Root) bool {
	_, isWorker := os.LookupEnv(worker.GoalEnv) // every worker has it, if only empty
	return root.Self() != nil || os.Getenv("HERMIT_AGENT") != "" || isWorker || os.Getenv(coord.CheckVar) != ""
}

// A caller is a restricted session that runs a command. Its methods are the
// limits that the rights name.
type caller struct {
	hermit.Owner
	app *app
}

func (c *caller) judge(r right, cmd *cobra.Command, args []string) (err error) {
	if !slices.Contains(r.roles, c.Role) {
		return c.refuse("run this command")
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Name != "root" && !slices.Contains(strings.Fields(r.flags), f.Name) {
			err = c.refuse("give --%s", f.Name)
		}
	})
	if err != nil || r.limit == nil {
		return err
	}
	return r.limit(c, cmd, args)
}

func (c *caller) refuse(format string, args ...any) error {
	return fmt.Errorf("the %s role may not %s. If it is needed, ask the user", probe.Name(c.Role), fmt.Sprintf(format, args...))
}

// onItself requires that the agent named first is the caller's own.
func (c *caller) onItself(_ *cobra.Command, args []string) error {
	if c.Agent == "" || args[0] != c.Agent {
		return c.refuse("do this for %s, which is not its own agent", args[0])
	}
	return nil
}

// asItself also requires that the agent has the session's role, since what the
// command leaves behind is used under the agent's.
func (c *caller) asItself(cmd *cobra.Command, args []string) error {
	if err := c.onItself(cmd, args); err != nil {
		return err
	}
	m, err := c.app.member(args[0])
	if err == nil && m.Role != c.Role {
		return c.refuse("do this for %s, whose role is %s", args[0], probe.Name(m.Role))
	}
	return err
}

// limitBrowser also refuses a caller in a sandbox, which is known by a root that
// it cannot write. The fleet does not stand in, since Chrome would be a way out.
func (c *caller) limitBrowser(cmd *cobra.Command, args []string) error {
	if err := c.asItself(cmd, args); err != nil {
		return err
	}
	root, err := c.app.root()
	if err != nil {
		return err
	}
	trial, err := os.MkdirTemp(root.Private(), "writable-")
	if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%[1]s has no browser: its role, %[2]s, keeps it in a sandbox, and Chrome would run outside that, able to read any file. "+
			"If one is needed, ask the user, who can set role = %[3]q in %[1]s.toml, or give the job to an agent that has no sandbox",
			args[0], probe.Name(c.Role), hermit.FullAccess)
	} else if err == nil {
		_ = os.Remove(trial) // an empty folder does no harm
	}
	return nil // the command reports any other trouble with the disk
}

func (c *caller) limitTalk(_ *cobra.Command, args []string) error {
	m, err := c.app.member(args[0])
	if err == nil && m.Role == hermit.FullAccess {
		return c.refuse("give work to %s, which has full access", args[0])
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it may be on another machine, which the fleet knows and checks
	}
	return err
}

// limitStart keeps full access, which is the default, from what the caller starts.
func (c *caller) limitStart(cmd *cobra.Command, args []string) error {
	role := cmd.Flag("role")
	if !role.Changed || role.Value.String() == string(hermit.FullAccess) {
		return fmt.Errorf("the %s role may not start anything with full access: give --role impl or --role reviewer", c.Role)
	}
	return c.limitSetup(cmd, args)
}

func (c *caller) limitSetup(cmd *cobra.Command, _ []string) error {
	setup, _ := cmd.Flags().GetString("setup") // not every command has it
	return c.vet(cmd.Context(), setup)
}

func (c *caller) limitClose(_ *cobra.Command, names []string) error {
	return c.limitWorkers("close", names)
}

func (c *caller) limitSteering(_ *cobra.Command, args []string) error {
	return c.limitWorkers("give work to", args[:1])
}

func (c *caller) limitWorkers(act string, names []string) error {
	crew, err := c.app.crew(false)
	if err != nil {
		return err
	}
	for _, name := range names {
		// The command reports a missing or broken record, and then does nothing.
		if w, err := crew.Find(name); err == nil && w.Role == hermit.FullAccess {
			return c.refuse("%s %s, which has full access", act, w.Slug)
		}
	}
	return nil
}

func (c *caller) limitReceipt(cmd *cobra.Command, _ []string) error {
	readOnly := c.Role == hermit.Reviewer || c.Role == hermit.Restricted
	for _, flag := range []string{"check", "out"} {
		if readOnly && cmd.Flags().Changed(flag) {
			return c.refuse("give --%s, which can change files", flag)
		}
	}
	checks, _ := cmd.Flags().GetStringArray("check")
	return c.vet(cmd.Context(), checks...)
}

// vetPlan is vet for the checks of a written plan, which may be nil.
func (c *caller) vetPlan(ctx context.Context, plan *coord.Plan) error {
	if plan == nil {
		return nil
	}
	var scripts []string
	for _, task := range plan.Tasks {
		for _, check := range task.Checks {
			scripts = append(scripts, check.Run)
		}
	}
	return c.vet(ctx, scripts...)
}

// vet refuses to run for a restricted caller what role-guard would refuse it in
// its own shell. A nil caller is the user, who may run anything.
func (c *caller) vet(ctx context.Context, scripts ...string) error {
	if c == nil {
		return nil
	}
	guard, err := hook.Named("role-guard", string(cmp.Or(c.Role, hermit.Reviewer)))
	if err != nil {
		return err
	}
	for _, script := range scripts {
		if script == "" {
			continue
		}
		quoted, _ := json.Marshal(script)
		payload := fmt.Sprintf(`{"tool_name":"Bash","tool_input":{"command":%s}}`, quoted)
		var objection bytes.Buffer
		if err := guard.Run(ctx, strings.NewReader(payload), &objection); objection.Len() > 0 {
			return errors.Join(c.refuse("have %q run", script), err)
		}
	}
	return nil
}
