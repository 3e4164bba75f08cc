package acp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Opencode returns a host for the opencode on PATH, as the user has set it up. It
// takes the roles Restricted and FullAccess, and beside MCP servers Instructions,
// Folders and Fork. A model is named like "anthropic/claude-sonnet-4-5".
//
// opencode always serves HTTP too. Each run gets a port on loopback and a random
// password, and the host asks there for what the protocol leaves out.
func Opencode() *Host {
	return &Host{Name: "opencode", Command: []string{"opencode", "acp"}, preset: preset{
		title: "opencode", install: "npm install -g opencode-ai", instructions: "AGENTS.md",
		features:     []hermit.Feature{hermit.FeatureInstructions, hermit.FeatureFolders, hermit.FeatureFork},
		gap:          "the plugins, custom tools, formatters and servers in the user's or the project's settings run",
		endsCommands: true,
		reportsCost:  true,
		dialect:      func() dialect { return &opencode{} },
		carrier:      func(h *Host) hermit.Carrier { return opencodeCarrier{h} },
	}}
}

// longestRetry is the longest that a turn waits for opencode to try again. It
// would sleep through a usage limit, for hours, and say nothing.
const longestRetry = 2 * time.Minute

type opencode struct {
	api *opencodeAPI
	// restricted names the agent, in opencode's sense, that has our permissions.
	restricted string
	session    string
	// counted is what the conversation and each sub-agent's had used as the turn
	// began, by their ids, and latest the same as last seen. counted is nil if
	// opencode does not tell.
	counted, latest map[string]hermit.ModelUsage
}

func (o *opencode) prepare(_ context.Context, l *launch) (err error) {
	o.api, err = newOpencodeAPI(l)
	if err != nil {
		return err
	}
	if l.plan.Role == hermit.Restricted {
		o.restricted = "restricted-" + strings.ToLower(rand.Text()) // so that no settings can add to it
	}
	return configureOpencode(l, o.restricted)
}

func (o *opencode) opened(ctx context.Context, c *conn) error {
	o.session = string(c.id)
	if o.restricted != "" {
		if err := c.setOption(ctx, "mode", o.restricted); err != nil {
			return c.failure(err)
		}
	}
	var config struct{ Model string }
	if plan := c.launch.plan; plan.Resume != "" && plan.Model == "" && o.api.get(ctx, "/config", &config) == nil && config.Model != "" {
		if err := c.setOption(ctx, "model", config.Model); err != nil { // or it keeps the last that was chosen
			c.log.Warn("opencode does not offer its default model", "error", err)
		}
	}
	var servers map[string]struct{ Status string }
	if len(c.servers.List()) > 0 && o.api.get(ctx, "/mcp", &servers) == nil {
		for name, server := range servers {
			if server.Status != "connected" {
				c.servers.Failed(name)
			}
		}
	}
	if totals, err := o.api.usage(ctx, o.session, nil); err == nil {
		o.counted = totals
	}
	return nil
}

// lost has to ask, since every failure to resume reads the same.
func (o *opencode) lost(ctx context.Context, id string, failure *sdk.RequestError) bool {
	if !strings.HasPrefix(id, "ses") {
		return failure.Code != codeSignedOut
	}
	return errors.Is(o.api.get(ctx, "/session/"+url.PathEscape(id), new(json.RawMessage)), statusError(http.StatusNotFound))
}

// identify takes the tool's name from the first title, and shows a command as the
// model wrote it.
func (o *opencode) identify(c *call) {
	if c.name == "" {
		c.name = c.title
	}
	c.inputFollows = c.status == sdk.ToolCallStatusPending && !c.announced()
	if o.restricted != "" && c.kind == sdk.ToolKindExecute {
		c.title = strings.TrimPrefix(c.title, commandPrefix)
		prefix := strings.Trim(strconv.Quote(commandPrefix), `"`)
		c.input = bytes.Replace(c.input, []byte(`"command":"`+prefix), []byte(`"command":"`), 1)
	}
}

// hides finds the summary of a compaction, which comes as if the model said it.
func (o *opencode) hides(ctx context.Context, id sdk.MessageId) bool {
	var message opencodeMessage
	return o.api.get(ctx, "/session/"+o.session+"/message/"+url.PathEscape(string(id)), &message) == nil && string(message.Info.Summary) == "true"
}

func (o *opencode) watch(ctx context.Context, c *conn, t *turn) {
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.stirred:
			o.report(ctx, t)
			continue
		case <-ticks.C:
		}
		if limit := o.limit(ctx); limit != nil {
			c.cancel(t, limit)
		}
		if c.launch.plan.Role == hermit.FullAccess {
			o.allowSubagents(ctx)
		}
		o.report(ctx, t)
	}
}

func (o *opencode) limit(ctx context.Context) *hermit.LimitError {
	var sessions map[string]struct {
		Type, Message string
		Next          float64
	}
	_ = o.api.get(ctx, "/session/status", &sessions) // it is asked again
	for _, s := range sessions {
		if next := time.UnixMilli(int64(s.Next)); s.Type == "retry" && time.Until(next) > longestRetry {
			return &hermit.LimitError{Cause: s.Message, Reset: next}
		}
	}
	return nil
}

// allowSubagents answers their requests, which opencode does not pass on, and
// for which they would wait for ever.
func (o *opencode) allowSubagents(ctx context.Context) {
	var requests []struct{ ID, SessionID string }
	_ = o.api.get(ctx, "/permission", &requests) // it is asked again
	for _, r := range requests {
		if r.SessionID != o.session {
			_ = o.api.do(ctx, http.MethodPost, "/permission/"+url.PathEscape(r.ID)+"/reply", `{"reply":"once"}`, new(json.RawMessage))
		}
	}
}

func (o *opencode) request(*sdk.SessionUsageUpdate) hermit.Usage { return hermit.Usage{} }

func (o *opencode) report(ctx context.Context, t *turn) {
	o.count(ctx)
	t.unlessOver(func() {
		o.fill(&t.meter)
		t.meter.report(t.out)
	})
}

// count brings latest up to date, if it can.
func (o *opencode) count(ctx context.Context) {
	if now, err := o.api.usage(ctx, o.session, o.counted); err == nil && o.counted != nil {
		o.latest = now
	}
}

// fill gives m what the turn has used, if that is known.
func (o *opencode) fill(m *meter) {
	if o.latest == nil {
		return
	}
	m.model = cmp.Or(o.latest[o.session].Model, m.model)
	m.exact = session.Count{}
	for id, now := range o.latest {
		m.exact = m.exact.Plus(session.Count{cmp.Or(now.Model, m.model): now.Since(o.counted[id].Usage)})
	}
}

// settle reads the stored conversation. Over the protocol, the usage is that of
// the last request alone, a failure has no status, and the text of a reply that
// broke off is not withdrawn.
func (o *opencode) settle(ctx context.Context, t *turn, _ *hermit.Result, err error) error {
	o.count(ctx)
	o.fill(&t.meter)
	if o.latest != nil {
		maps.Copy(o.counted, o.latest)
		o.latest = nil
	}
	var last []opencodeMessage
	if o.api.get(ctx, "/session/"+o.session+"/message?limit=1", &last) != nil || len(last) != 1 {
		return err
	}
	message := last[0]
	if text := message.text(); message.Info.ID == t.source && t.text.Len() > 0 && text != "" && text != t.text.String() {
		t.retract()
		t.write(text)
	}
	switch failure := message.Info.Error; {
	case err == nil:
	case failure.Name == "ContextOverflowError":
		return classify("opencode", http.StatusRequestEntityTooLarge, failure.Data.Message)
	case failure.Data.StatusCode != 0:
		return classify("opencode", failure.Data.StatusCode, failure.Data.Message)
	}
	return err
}
