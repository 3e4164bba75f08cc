package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A Finding is the outcome of one of the checks of [Examine].
type Finding struct {
	// Check is "cluster", "jetstream", "machine" or "names".
	Check  string
	Detail string
	// Mend is empty if all is well. Fatal says that the cluster does not work
	// until that is done.
	Mend  string
	Fatal bool
}

// Examine checks a root's settings, the server, JetStream, the other machines and
// this one's names. It changes nothing, and finds nothing for a root that is alone.
func Examine(ctx context.Context, config fleet.Config) []Finding {
	v, err := visit(ctx, config)
	if errors.Is(err, ErrAlone) {
		return nil
	}
	if err != nil {
		return []Finding{failure("cluster", err, "correct "+config.Path(""))}
	}
	defer v.close()
	c, err := v.current()
	if errors.Is(err, errNoNames) {
		return []Finding{{Check: "cluster", Detail: v.settings.URL + " answers, and " + err.Error(), Mend: "start the fleet" + config.Hint("up")}}
	}
	if err != nil {
		return []Finding{failure("cluster", err, "start nats-server, or correct url under [cluster]; check the network and the firewall")}
	}
	findings := []Finding{examineServer(c), examineStore(ctx, c)}
	return append(append(findings, v.examineMachines(ctx)...), v.examineNames()...)
}

// failure splits the advice off an error that has some.
func failure(check string, err error, mend string) Finding {
	detail := err.Error()
	if i := strings.LastIndex(detail, ": "); i > 0 && check != "jetstream" && !errors.Is(err, ErrUnreachable) && hasAdvice(detail[i+2:]) {
		detail, mend = detail[:i], detail[i+2:]
	}
	return Finding{Check: check, Detail: detail, Mend: mend, Fatal: true}
}

func hasAdvice(text string) bool {
	verb, _, _ := strings.Cut(text, " ")
	return strings.Contains(" add check remove run set stop store take write ", " "+verb+" ")
}

func examineServer(c *conn) Finding {
	rtt, err := c.nc.RTT()
	if err != nil {
		return failure("cluster", err, "check the network")
	}
	guard := map[[2]bool]string{
		{true, true}: "with TLS and credentials", {true, false}: "with TLS and no credentials",
		{false, true}: "with credentials and no TLS", {false, false}: "with neither TLS nor credentials",
	}
	_, plain := c.nc.TLSConnectionState()
	return Finding{Check: "cluster", Detail: fmt.Sprintf("nats-server %s at %s, %s, answers in %v",
		c.nc.ConnectedServerVersion(), c.nc.ConnectedUrlRedacted(), guard[[2]bool{plain == nil, c.nc.AuthRequired()}], rtt.Round(10*time.Microsecond))}
}

func examineStore(ctx context.Context, c *conn) Finding {
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return failure("jetstream", err, "read the server's log")
	}
	stream, err := c.js.Stream(ctx, "KV_"+namesBucket)
	if err != nil {
		return failure("jetstream", err, "read the server's log")
	}
	if kept := stream.CachedInfo().Config.Replicas; kept != c.settings.Replicas {
		return Finding{Check: "jetstream", Detail: fmt.Sprintf("the server keeps %d replicas, and this machine asks for %d", kept, c.settings.Replicas),
			Mend: "set the same replicas under [cluster] on every machine"}
	}
	return Finding{Check: "jetstream", Detail: fmt.Sprintf("%.1f MB stored, replicas: %d", float64(account.Store)/1e6, c.settings.Replicas)}
}

func (v visitor) examineMachines(ctx context.Context) (findings []Finding) {
	agents := v.dir.agentsByID()
	for _, r := range survey[struct{}, string](ctx, v.link, opWho, struct{}{}) {
		c := v.dir.get(machineKey(r.machine))
		switch who := v.dir.describe(c); {
		case r.err == nil:
			findings = append(findings, Finding{Check: "machine", Detail: fmt.Sprintf("%s answers, agents: %d", who, len(agents[c.ID]))})
		case errors.Is(r.err, ErrAway):
			detail := who + " is away"
			if last := v.presence.of(r.machine).last; !last.IsZero() {
				detail += ", last seen " + last.Local().Format("2 Jan 15:04")
			}
			findings = append(findings, Finding{Check: "machine", Detail: detail,
				Mend: "start its fleet, or if it is gone for good release it" + v.config.Hint("cluster release --machine "+r.machine)})
		default:
			findings = append(findings, failure("machine", r.err, "read its log"))
		}
	}
	if relay, ok := v.dir.botMachine(); ok {
		for _, machine := range v.dir.machines() {
			if machine != relay && v.dir.get(machineKey(machine)).Bot {
				findings = append(findings, Finding{Check: "machine", Detail: fmt.Sprintf("both %s and %s have a fleet's bot, and a bot can have only one poller", relay, machine),
					Mend: "take it from " + machine + v.config.Hint("token --remove")})
			}
		}
	}
	return findings
}

func (v visitor) examineNames() (findings []Finding) {
	self := v.names.self
	if err := v.names.machineRefusal(v.dir.get(machineKey(self.Machine))); err != nil {
		findings = append(findings, failure("names", err, ""))
	}
	agents, _ := v.config.Root.Names() // another check's to report
	for _, agent := range agents {
		if err := v.names.admit(agent); err != nil {
			findings = append(findings, failure("names", err, ""))
		}
	}
	if findings == nil {
		return []Finding{{Check: "names", Detail: "no other machine has the name " + self.Machine + ", or that of an agent here"}}
	}
	return findings
}
