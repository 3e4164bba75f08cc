package acp

import (
	"context"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A dialect fills in, for one run of one program, what the protocol leaves open.
type dialect interface {
	// prepare adds the flags, variables and files that the session needs.
	prepare(ctx context.Context, l *launch) error
	// opened finishes the set-up once the conversation is open.
	opened(ctx context.Context, c *conn) error
	// lost reports whether a failure to resume id means that it does not exist.
	lost(ctx context.Context, id string, failure *sdk.RequestError) bool
	// identify works out a call's name and input, where the program leaves them out.
	identify(c *call)
	// hides reports whether a message is not meant for the user.
	hides(ctx context.Context, id sdk.MessageId) bool
	// request returns what an update shows that one more request has used, if it does.
	request(u *sdk.SessionUsageUpdate) hermit.Usage
	// watch runs beside a turn, until ctx ends.
	watch(ctx context.Context, c *conn, t *turn)
	// settle corrects the outcome of a turn that is about to end.
	settle(ctx context.Context, t *turn, r *hermit.Result, err error) error
}

// plain is the dialect of a program that is known only to keep to the protocol.
type plain struct{}

func (plain) prepare(ctx context.Context, l *launch) error {
	l.tryServers(ctx)
	if l.plan.Resume == "" {
		l.preamble = l.instructions
	}
	return nil
}

func (plain) opened(context.Context, *conn) error { return nil }

func (plain) lost(_ context.Context, _ string, failure *sdk.RequestError) bool {
	text := strings.ToLower(failure.Error())
	return failure.Code == codeNotFound ||
		internal.ContainsAny(text, "invalid session identifier", "no previous sessions", "session not found", "unknown session", "no such session")
}

func (plain) identify(*call) {}

func (plain) hides(context.Context, sdk.MessageId) bool { return false }

func (plain) request(*sdk.SessionUsageUpdate) hermit.Usage { return hermit.Usage{} }

func (plain) watch(context.Context, *conn, *turn) {}

func (plain) settle(_ context.Context, _ *turn, _ *hermit.Result, err error) error { return err }
