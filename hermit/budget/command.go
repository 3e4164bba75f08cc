package budget

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// maxListed is the most lines, and maxButtons the most buttons, of an answer to /budget.
const maxListed, maxButtons = 60, 8

// Command returns the chat command /budget, which the buttons of holds and notices
// stand for. Anyone sees the budgets of the agent that they ask. The owner, whom
// fromOwner knows, sees all, and can allow more. An agent or a script never can.
func (k *Keeper) Command(fromOwner func(hermit.Message) bool) bridge.Command {
	return k.command(fromOwner, func(string, hermit.Message) bool { return false }, nil)
}

// command also lets someone who stands in for a missing owner allow more of that
// agent's own budgets. hint words a command for the machine.
func (k *Keeper) command(fromOwner func(hermit.Message) bool, standsIn func(string, hermit.Message) bool, hint func(string) string) bridge.Command {
	return bridge.Command{
		Name: "budget", Help: "Show the budgets, or /budget allow to allow more",
		Reply: func(_ context.Context, b *bridge.Bridge, m hermit.Message, args string) (hermit.Reply, error) {
			person := m.From.Agent == "" && m.Task == nil && !m.Unattended
			owner := person && fromOwner(m)
			standIn := person && !owner && standsIn(b.Agent.Name, m)
			var beyondOwn error
			verb, words, _ := strings.Cut(internal.OneLine(args), " ")
			switch {
			case verb == "":
				return k.show(b.Agent.Name, owner, standIn)
			case !strings.EqualFold(verb, "allow"):
				return hermit.Reply{}, errors.New("send /budget to see the budgets, or /budget allow, perhaps with an amount, to allow more")
			case !person:
				return hermit.Reply{}, errors.New("only the owner can allow more, in a chat: no agent or script can")
			case standIn:
				beyondOwn = fmt.Errorf("you can allow more only of %s's own budget, since the fleet has no owner yet. To become that, put allow = [%s] at the top of hermit.toml. Or allow more at the machine%s",
					b.Agent.Name, m.From.ID, hint("budget allow fleet"))
			case !owner:
				return hermit.Reply{}, errors.New("only the owner can allow more. That is the first person on the allow-list in hermit.toml, or else on the master's, and anyone at the machine")
			}
			lines, err := k.allowAsAsked(b.Agent.Name, words, beyondOwn)
			return hermit.Reply{Text: internal.EscapeMarkdown(strings.Join(lines, "\n\n"))}, err
		},
	}
}

func (k *Keeper) show(agent string, owner, standIn bool) (reply hermit.Reply, err error) {
	report, err := k.Report()
	if err != nil {
		return reply, err
	}
	if !owner {
		report = report.For(agent)
		report.Problems = nil
	}
	lines := report.Lines()
	if more := len(lines) - maxListed; more > 0 {
		lines = append(lines[:maxListed], "And "+counted(more, "more line")+".")
	}
	reply.Text = internal.EscapeMarkdown(strings.Join(lines, "\n"))
	if len(lines) > 1 {
		reply.Text = "- " + strings.ReplaceAll(reply.Text, "\n", "\n- ")
	}
	for _, b := range report.Budgets {
		if (owner || standIn && b.Agent == agent) && b.UsedUp() && len(reply.Buttons) < maxButtons {
			button := b.button()
			button.Label = subject(b.Agent) + ": " + b.Kind.withUnit(b.Step()) + " more " + b.period()
			reply.Buttons = append(reply.Buttons, button)
		}
	}
	return reply, nil
}
