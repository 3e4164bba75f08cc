package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// errNoServer says that exec may work where the app server did not.
var errNoServer = errors.New("its app server cannot be used")

// open starts the process and loads the thread.
func (s *server) open(ctx context.Context) error {
	s.mu.Lock() // the first notification may come before startClient returns
	c, err := s.startClient(s.processes, s.serverSettings(), s.handle)
	s.client = c
	s.mu.Unlock()
	if err != nil {
		return err
	}
	go s.watch()
	if err = c.initialize(ctx, s.unwanted()...); err != nil {
		err = s.helloFailure(err)
	} else {
		err = s.load(ctx)
	}
	if err == nil {
		return nil
	}
	s.shutDown()
	var refused *refusal
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errNoServer), errors.As(err, new(*hermit.HoldError)):
		return err
	case errors.Is(err, errServerEnded), errors.As(err, &refused) && refused.notUnderstood():
		return fmt.Errorf("%w: %w", errNoServer, err)
	case refused != nil:
		return refusalFailure(err)
	}
	return err
}

// helloFailure tells a Codex that cannot run just now from one with no server.
func (s *server) helloFailure(err error) error {
	if errors.Is(err, errServerEnded) {
		stderr, exit := s.client.Wait()
		if hold := s.cli().HoldFor(exit, stderr); hold != nil {
			return hold
		}
	}
	return fmt.Errorf("%w: %w", errNoServer, err)
}

// notUnderstood reports whether the server speaks another version of the protocol.
func (r *refusal) notUnderstood() bool {
	return r.Code == methodNotFound || strings.HasPrefix(r.Message, "Invalid request")
}

func (s *server) serverSettings() []string {
	flags := slices.Concat(s.roleSettings(), s.settings(), noEndlessRetries())
	// Under some models a steer waits for a poll of a command, which the model
	// may otherwise stretch to five minutes.
	flags = append(flags, "-c", "background_terminal_max_timeout=20000")
	if s.Ask != nil {
		flags = append(flags, "-c", "features.default_mode_request_user_input=true", "-c", "suppress_unstable_features_warning=true")
	}
	if s.compactOnly { // an open goal would start a turn
		flags = append(flags, "-c", "features.goals=false")
	}
	return flags
}

// unwanted names the frequent notifications that we would not read.
func (s *server) unwanted() []string {
	methods := []string{
		"item/commandExecution/outputDelta", "item/reasoning/summaryTextDelta", "item/reasoning/textDelta", "turn/diff/updated",
	}
	if !s.Stream {
		methods = append(methods, "item/agentMessage/delta")
	}
	return methods
}

// load starts or resumes the thread under the role.
func (s *server) load(ctx context.Context) error {
	config, err := call[configReply](ctx, s.client, "config/read", threadParams{Dir: s.Dir})
	if err != nil {
		return err
	}
	// Where exec would refuse a setting that it does not know, the server goes on.
	if enabled := config.Config.Agents.Enabled; s.worksAlone() && (enabled == nil || *enabled) {
		return fmt.Errorf("%w: it did not switch sub-agents off", errNoServer)
	}

	// A new thread gets its folder from the process. Were the folder named here,
	// Codex would mark it as trusted in the user's settings.
	method := "thread/start"
	params := threadParams{Model: s.Model, Sandbox: s.sandboxMode(), Approval: s.approvalPolicy(), Reviewer: "user", Developer: s.words.text}
	if id := s.thread.id(); id != "" {
		method = "thread/resume"
		params.Thread = id
		params.ExcludeTurns = true
		params.Dir = s.Dir
		// Without these, the thread would keep an earlier role's writable folders,
		// and its last model in place of the default.
		params.Roots = append([]string{s.Dir}, s.writable()...)
		params.Provider = cmp.Or(config.Config.Provider, "openai")
	}
	if err := s.checkNothingQueued(ctx, params.Thread); err != nil {
		return err
	}
	used := readTokens(s.thread.rollout())
	s.mu.Lock()
	s.id = params.Thread
	s.isNew = params.Thread == ""
	s.total = used.Total.usage()
	s.context = used.Last.Total
	s.mu.Unlock()

	got, err := s.loadWithServers(ctx, method, params)
	if err != nil {
		return err
	}
	if id := got.Thread.ID; !isUUID(id) || params.Thread != "" && id != params.Thread {
		return fmt.Errorf("%w: it opened thread %q in place of %q", errNoServer, id, params.Thread)
	}
	s.mu.Lock()
	s.id = got.Thread.ID
	s.mu.Unlock()
	return s.checkRights(got)
}

// checkNothingQueued keeps a server that may run no command from resuming a
// thread whose queued prompt it would start on.
func (s *server) checkNothingQueued(ctx context.Context, id string) error {
	if !s.compactOnly || id == "" {
		return nil
	}
	queue, err := call[struct{ Data []struct{} }](ctx, s.client, "thread/queue/list", turnParams{Thread: id})
	if err == nil && len(queue.Data) > 0 {
		return fmt.Errorf("compact a conversation that has a prompt queued: %w", errors.ErrUnsupported)
	}
	return err
}

func (r rights) sandboxMode() string {
	switch {
	case r.Role == hermit.FullAccess:
		return "danger-full-access"
	case r.writes():
		return "workspace-write"
	}
	return "read-only"
}

// mayAsk reports whether a person can let a call out of the sandbox. For the
// other roles that would break a promise.
func (r rights) mayAsk() bool { return r.Role == hermit.Restricted && r.Ask != nil }

func (r rights) approvalPolicy() string {
	if r.mayAsk() {
		return "on-request"
	}
	return "never"
}

// checkRights makes sure that a thread has the role's rights and no more. The
// server can ignore what it is asked for without an error.
func (r rights) checkRights(got threadReply) error {
	sandbox := got.Sandbox
	types := map[string]string{"danger-full-access": "dangerFullAccess", "workspace-write": "workspaceWrite", "read-only": "readOnly"}
	foreign := slices.IndexFunc(sandbox.WritableRoots, func(root string) bool {
		return realPath(root) != r.Dir && !slices.Contains(r.writable(), realPath(root))
	})
	var wrong string
	switch {
	case sandbox.Type != types[r.sandboxMode()]:
		wrong = fmt.Sprintf("the sandbox %q", sandbox.Type)
	case r.Role != hermit.FullAccess && sandbox.NetworkAccess != r.writes():
		wrong = "the wrong access to the network"
	case foreign >= 0:
		wrong = "the right to write in " + sandbox.WritableRoots[foreign]
	case r.writes() && r.temp != "/tmp" && !sandbox.ExcludeSlashTmp:
		wrong = "the right to write in /tmp"
	case got.ApprovalPolicy != r.approvalPolicy():
		wrong = fmt.Sprintf("the approval policy %q", got.ApprovalPolicy)
	case r.mayAsk() && got.ApprovalsReviewer != "user":
		wrong = fmt.Sprintf("approvals by %q", got.ApprovalsReviewer)
	case realPath(got.Cwd) != r.Dir:
		wrong = "the folder " + got.Cwd
	default:
		return nil
	}
	return fmt.Errorf("%w: it gave the agent %s", errNoServer, wrong)
}

// setModel names the model of later turns. A thread keeps the last one that it
// was given, so the default must be named too.
func (s *server) setModel(ctx context.Context, model string) error {
	var err error
	if model == "" {
		model, err = s.defaultModel(ctx)
	}
	if err != nil {
		return fmt.Errorf("find Codex's default model: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextModel = model
	return nil
}

func (s *server) defaultModel(ctx context.Context) (string, error) {
	config, err := call[configReply](ctx, s.client, "config/read", threadParams{Dir: s.Dir})
	if err != nil || config.Config.Model != "" {
		return config.Config.Model, err
	}
	models, err := listModels(ctx, s.client)
	for _, m := range models {
		if m.IsDefault {
			return m.Model, nil
		}
	}
	return "", cmp.Or(err, errors.ErrUnsupported)
}
