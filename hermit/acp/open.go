package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// open greets the program and opens the conversation.
func (c *conn) open(ctx context.Context) error {
	hello, err := sdk.SendRequest[sdk.InitializeResponse](c.rpc, ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "hermitkit", Version: "1"},
	})
	if err != nil {
		return c.failure(err)
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("%s speaks version %d of the protocol, and not %d", c.cli.Title, hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	c.takesImages = hello.AgentCapabilities.PromptCapabilities.Image
	options, err := c.openConversation(ctx, hello.AgentCapabilities)
	if err != nil {
		return err
	}
	if err := c.setModel(ctx, options); err != nil {
		return err
	}
	if err := c.dialect.opened(ctx, c); err != nil {
		return err
	}
	if string(c.id) != c.launch.plan.Resume {
		c.out.Emit(hermit.Event{Kind: hermit.EventSession, Session: string(c.id)})
	}
	return nil
}

// openConversation sets c.id. The four ways to do so take the same parameters.
func (c *conn) openConversation(ctx context.Context, can sdk.AgentCapabilities) ([]sdk.SessionConfigOption, error) {
	plan := c.launch.plan
	c.id = sdk.SessionId(plan.Resume)
	request := struct {
		SessionID  sdk.SessionId   `json:"sessionId,omitempty"`
		Cwd        string          `json:"cwd"`
		McpServers []sdk.McpServer `json:"mcpServers"`
	}{c.id, plan.Dir, []sdk.McpServer{}}
	for _, server := range c.servers.List() {
		if server.URL != "" && !can.McpCapabilities.Http {
			return nil, fmt.Errorf("%s takes no MCP server at a url, such as %s: %w", c.cli.Title, server.Name, errors.ErrUnsupported)
		}
		request.McpServers = append(request.McpServers, mcpServer(server))
	}
	var method string
	switch {
	case plan.Resume == "":
		method = sdk.AgentMethodSessionNew
		c.cost.Store(new(0.0))
	case plan.Fork:
		method = sdk.AgentMethodSessionFork
	case can.SessionCapabilities.Resume != nil:
		method = sdk.AgentMethodSessionResume
	case can.LoadSession:
		method = sdk.AgentMethodSessionLoad
	default:
		return nil, fmt.Errorf("%w: %s cannot resume one", hermit.ErrSessionLost, c.cli.Title)
	}
	reply, err := sdk.SendRequest[struct {
		SessionID     sdk.SessionId
		ConfigOptions []sdk.SessionConfigOption
	}](c.rpc, ctx, method, request)
	failure, refused := errors.AsType[*sdk.RequestError](err)
	switch {
	case refused && plan.Resume != "" && c.dialect.lost(ctx, plan.Resume, failure):
		return nil, fmt.Errorf("%w: %s does not have %q", hermit.ErrSessionLost, c.cli.Title, plan.Resume)
	case err != nil:
		return nil, c.failure(err)
	case plan.Resume != "" && !plan.Fork:
	case reply.SessionID == "":
		return nil, fmt.Errorf("%s did not name the new conversation", c.cli.Title)
	default:
		c.id = reply.SessionID
	}
	return reply.ConfigOptions, nil
}

// setModel uses the option for it, or else the method that came before options.
func (c *conn) setModel(ctx context.Context, options []sdk.SessionConfigOption) error {
	model := c.launch.plan.Model
	i := slices.IndexFunc(options, func(o sdk.SessionConfigOption) bool {
		return o.Select != nil && value(o.Select.Category) == sdk.SessionConfigOptionCategoryModel
	})
	c.model = model
	if model == "" {
		if i >= 0 {
			c.model = string(options[i].Select.CurrentValue)
		}
		return nil
	}
	var err error
	if i >= 0 {
		err = c.setOption(ctx, options[i].Select.Id, model)
	} else {
		err = c.rpc.SendRequestNoResult(ctx, "session/set_model", struct {
			SessionID sdk.SessionId `json:"sessionId"`
			ModelID   string        `json:"modelId"`
		}{c.id, model})
	}
	failure, refused := errors.AsType[*sdk.RequestError](err)
	switch {
	case err == nil:
		return nil
	case refused && failure.Code == codeNoMethod:
		return internal.Unsupported(c.cli.Title + " cannot be given a model, so choose it in its own settings")
	case refused && failure.Code == codeBadParams:
		return fmt.Errorf("%w: %s does not offer %q", hermit.ErrUnknownModel, c.cli.Title, model)
	}
	return c.failure(err)
}

func (c *conn) setOption(ctx context.Context, id sdk.SessionConfigId, choice string) error {
	request := sdk.SetSessionConfigOptionValueId{SessionId: c.id, ConfigId: id, Value: sdk.SessionConfigValueId(choice)}
	return c.rpc.SendRequestNoResult(ctx, sdk.AgentMethodSessionSetConfigOption, request)
}
