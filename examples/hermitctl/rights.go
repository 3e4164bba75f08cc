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
	limit func(a *app, cmd *cobra.Command, args []string) error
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

		"notify":  {roles: every, flags: "file home", limit: (*app).onItself},
		"log":     {roles: every, flags: "json follow full since grep last", limit: limitLog},
		"remind":  {roles: every, flags: "tz", limit: (*app).onItself},
		"receipt": {roles: every, flags: "repo base task own check check-timeout out", limit: (*app).limitReceipt},

		"cron add":          {roles: acting, flags: "cron every at tz main", limit: (*app).asItself},
		"cron rm":           {roles: acting, limit: (*app).asItself},
		"chrome start":      {roles: acting, limit: (*app).limitBrowser},
		"chrome stop":       {roles: acting, limit: (*app).limitBrowser},
		"chrome restart":    {roles: acting, limit: (*app).limitBrowser},
		"chrome screenshot": {roles: acting, flags: "timeout full", limit: (*app).limitBrowser},

		"send":          {roles: controller, flags: "detach", limit: (*app).limitTalk},
		"chat":          {roles: controller, limit: (*app).limitTalk},
		"new":           {roles: controller, flags: "role host model persona yes", limit: (*app).limitStart},
		"worker spawn":  {roles: controller, flags: "role host model keep-going here base setup mux session timeout json", limit: (*app).limitStart},
		"worker close":  {roles: controller, limit: (*app).limitClose},
		"worker send":   {roles: controller, limit: (*app).limitSteering},
		"worker resume": {roles: controller, limit: (*app).limitSteering},
		"task stop":     {roles: controller}, // it checks whose run that is
		"task run": {
			roles: controller, limit: (*app).limitSetup,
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
		table["chrome "+name] = right{roles: []hermit.Role{hermit.Impl, hermit.Controller}, flags: "timeout json new-tab part all", limit: (*app).limitBrowser}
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
	a.caller = root.Self()
	if a.caller != nil && a.caller.Role == hermit.FullAccess {
		a.caller = nil
	}
	if a.caller == nil {
		return nil
	}
	return a.judge(r, cmd, args)
}

func (a *app) judge(r right, cmd *cobra.Command, args []string) (err error) {
	if !slices.Contains(r.roles, a.caller.Role) {
		return a.refuse("run this command")
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Name != "root" && !slices.Contains(strings.Fields(r.flags), f.Name) {
			err = a.refuse("give --%s", f.Name)
		}
	})
	if err != nil || r.limit == nil {
		return err
	}
	return r.limit(a, cmd, args)
}

func (a *app) refuse(format string, args ...any) error {
	return fmt.Errorf("the %s role may not %s. If it is needed, ask the user", probe.Name(a.caller.Role), fmt.Sprintf(format, args...))
}

// onItself requires that the agent named first is the caller's own.
func (a *app) onItself(_ *cobra.Command, args []string) error {
	if a.caller.Agent == "" || args[0] != a.caller.Agent {
		return a.refuse("do this for %s, which is not its own agent", args[0])
	}
	return nil
}

// asItself also requires that the agent has the session's role, since what the
// command leaves behind is used under the agent's.
func (a *app) asItself(cmd *cobra.Command, args []string) error {
	if err := a.onItself(cmd, args); err != nil {
		return err
	}
	m, err := a.member(args[0])
	if err == nil && m.Role != a.caller.Role {
		return a.refuse("do this for %s, whose role is %s", args[0], probe.Name(m.Role))
	}
	return err
}

// limitBrowser also refuses a caller in a sandbox, which is known by a root that
// it cannot write. The fleet does not stand in, since Chrome would be a way out.
func (a *app) limitBrowser(cmd *cobra.Command, args []string) error {
	if err := a.asItself(cmd, args); err != nil {
		return err
	}
	root, err := a.root()
	if err != nil {
		return err
	}
	trial, err := os.MkdirTemp(root.Private(), "writable-")
	if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%[1]s has no browser: its role, %[2]s, keeps it in a sandbox, and Chrome would run outside that, able to read any file. "+
			"If one is needed, ask the user, who can set role = %[3]q in %[1]s.toml, or give the job to an agent that has no sandbox",
			args[0], probe.Name(a.caller.Role), hermit.FullAccess)
	} else if err == nil {
		_ = os.Remove(trial) // an empty folder does no harm
	}
	return nil // the command reports any other trouble with the disk
}

func (a *app) limitTalk(_ *cobra.Command, args []string) error {
	m, err := a.member(args[0])
	if err == nil && m.Role == hermit.FullAccess {
		return a.refuse("give work to %s, which has full access", args[0])
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it may be on another machine, which the fleet knows and checks
	}
	return err
}

// limitStart keeps full access, which is the default, from what the caller starts.
func (a *app) limitStart(cmd *cobra.Command, args []string) error {
	role := cmd.Flag("role")
	if !role.Changed || role.Value.String() == string(hermit.FullAccess) {
		return fmt.Errorf("the %s role may not start anything with full access: give --role impl or --role reviewer", a.caller.Role)
	}
	return a.limitSetup(cmd, args)
}

func (a *app) limitSetup(cmd *cobra.Command, _ []string) error {
	setup, _ := cmd.Flags().GetString("setup") // not every command has it
	return a.vet(cmd.Context(), setup)
}

func (a *app) limitClose(_ *cobra.Command, names []string) error {
	return a.limitWorkers("close", names)
}

func (a *app) limitSteering(_ *cobra.Command, args []string) error {
	return a.limitWorkers("give work to", args[:1])
}

func (a *app) limitWorkers(act string, names []string) error {
	crew, err := a.crew(false)
	if err != nil {
		return err
	}
	for _, name := range names {
		// The command reports a missing or broken record, and then does nothing.
		if w, err := crew.Find(name); err == nil && w.Role == hermit.FullAccess {
			return a.refuse("%s %s, which has full access", act, w.Slug)
		}
	}
	return nil
}

func (a *app) limitReceipt(cmd *cobra.Command, _ []string) error {
	readOnly := a.caller.Role == hermit.Reviewer || a.caller.Role == hermit.Restricted
	for _, flag := range []string{"check", "out"} {
		if readOnly && cmd.Flags().Changed(flag) {
			return a.refuse("give --%s, which can change files", flag)
		}
	}
	checks, _ := cmd.Flags().GetStringArray("check")
	return a.vet(cmd.Context(), checks...)
}

// vetPlan is vet for the checks of a written plan, which may be nil.
func (a *app) vetPlan(ctx context.Context, plan *coord.Plan) error {
	if plan == nil {
		return nil
	}
	var scripts []string
	for _, task := range plan.Tasks {
		for _, check := range task.Checks {
			scripts = append(scripts, check.Run)
		}
	}
	return a.vet(ctx, scripts...)
}

// vet refuses to run for a restricted caller what role-guard would refuse it in
// its own shell.
func (a *app) vet(ctx context.Context, scripts ...string) error {
	if a.caller == nil {
		return nil
	}
	guard, err := hook.Named("role-guard", string(cmp.Or(a.caller.Role, hermit.Reviewer)))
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
			return errors.Join(a.refuse("have %q run", script), err)
		}
	}
	return nil
}
