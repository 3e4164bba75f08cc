package main

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"
	"golang.org/x/sys/unix"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

const (
	// soakServerIP exists only in the soak's own network namespace.
	soakServerIP  = "10.19.0.1"
	clusterBinVar = "CLUSTER_SOAK_HERMITCTL"
)

// TestClusterSoak runs three machines, each in a network namespace, while their fleets
// and the server are killed and their links are cut. It takes the flags of TestSoak.
func TestClusterSoak(t *testing.T) {
	if bin := os.Getenv(clusterBinVar); bin != "" {
		soakCluster(t, bin)
		return
	}
	t.Parallel()
	for _, program := range []string{"nats-server", "ip", "nsenter", "flock"} {
		hermittest.Program(t, program)
	}
	bin, err := binary(t)
	is.New(t).NoErr(err)
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestClusterSoak$", "-test.timeout=1h",
		fmt.Sprint("-soak.long=", *soakLong), fmt.Sprint("-soak.seed=", *soakSeed))
	cmd.Env = append(os.Environ(), clusterBinVar+"="+bin)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil && cmd.Process == nil:
		hermittest.Skip(t, "needs user namespaces: "+err.Error())
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
}

// A soakMachine is a world in a network namespace, with one link to the server's.
type soakMachine struct {
	*world
	name   string
	agents []string
	netns  string // the path of its namespace
	fleet  *running
}

func mustRun(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
}

func newSoakMachine(t *testing.T, bin, name string, n int) *soakMachine {
	is := is.New(t)
	m := &soakMachine{world: &world{t: t, bin: bin}, name: name, agents: []string{name + "-a", name + "-b"}}
	m.home, m.env = hermittest.Scratch(t)
	m.root = filepath.Join(m.home, "hermits")
	standIn, err := filepath.Abs("testdata/standin-codex.sh")
	is.NoErr(err)
	m.env = append(m.env, "CODEX_BIN="+standIn, "CODEX_HOME="+filepath.Join(m.home, ".codex"))
	for _, dir := range []string{"sessions/2026/01/01", "thread-writer-locks"} {
		is.NoErr(os.MkdirAll(filepath.Join(m.home, ".codex", dir), 0o700))
	}
	m.write("hermit.toml", fmt.Sprintf("allow = [%d]\nfollow_up = \"queue\"\n[telegram]\nunpaced = true\n[codex]\nprotocol = \"exec\"\n", owner.ID))
	for _, agent := range m.agents {
		m.write(agent+".toml", "host = \"codex\"\nrole = \"full-access\"\n")
		m.write(agent+"/AGENTS.md", "You are a test.\n")
	}

	holder := exec.Command("cat") // it keeps the namespace, and ends with this process
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := holder.StdinPipe()
	is.NoErr(err)
	is.NoErr(holder.Start())
	t.Cleanup(func() {
		input.Close()
		_ = holder.Wait()
	})
	m.netns = fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid)
	subnet := fmt.Sprintf("10.19.%d.", n)
	mustRun(t, "ip", "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", strconv.Itoa(holder.Process.Pid))
	mustRun(t, "ip", "address", "add", subnet+"1/24", "dev", name)
	mustRun(t, "ip", "link", "set", name, "up")
	for _, step := range []string{"link set lo up", "address add " + subnet + "2/24 dev eth0", "link set eth0 up", "route add default via " + subnet + "1"} {
		mustRun(t, append([]string{"nsenter", "--net=" + m.netns, "ip"}, strings.Fields(step)...)...)
	}
	return m
}

func (m *soakMachine) boot() {
	cmd := exec.Command("nsenter", "--net="+m.netns, m.bin, "up")
	cmd.Dir, cmd.Env = m.home, m.env
	m.fleet = m.start(cmd)
}

// reachTelegram gives the machine a way to the Bot API server that no cut affects.
func (m *soakMachine) reachTelegram(server *telegramtest.Server) {
	is := is.New(m.t)
	netns, err := os.Open(m.netns)
	is.NoErr(err)
	defer netns.Close()
	var listener net.Listener
	failed := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		err := unix.Setns(int(netns.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		failed <- err
	}()
	is.NoErr(<-failed)
	m.t.Cleanup(func() { listener.Close() })
	m.env = append(m.env, "TELEGRAM_API_URL=http://"+listener.Addr().String())
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
			if err != nil {
				near.Close()
				continue
			}
			go pump(near, far)
			go pump(far, near)
		}
	}()
}

// A soakFault takes something away for a while.
type soakFault struct {
	kind, victim string
	lasts        time.Duration
	begin, end   func()
}

// A soakLane is the messages that one sender gave one agent, which must keep their order.
type soakLane struct{ sender, agent string }

func soakCluster(t *testing.T, bin string) {
	is, random := is.New(t), rand.New(rand.NewPCG(*soakSeed, 19))
	mustRun(t, "ip", "link", "set", "lo", "up")
	mustRun(t, "ip", "address", "add", soakServerIP+"/32", "dev", "lo")
	server := &clustertest.Server{Host: soakServerIP}
	server.Start(t)
	telegram := telegramtest.NewServer()
	t.Cleanup(telegram.Close)
	bot := telegram.NewBot("fleet_bot")
	var machines []*soakMachine
	var agents []string
	for i, name := range []string{"hub", "laptop", "box"} {
		m := newSoakMachine(t, bin, name, i+1)
		server.Enrol(hermit.Root(m.root), name)
		if i == 0 {
			m.reachTelegram(telegram)
			is.NoErr(hermit.Root(m.root).SetToken("", bot.Token))
		}
		m.boot()
		machines, agents = append(machines, m), append(agents, m.agents...)
	}
	hub, forum := machines[0], telegram.NewForum(bot)
	forum.As(owner).Say("/home@fleet_bot")
	topics := map[string]*telegramtest.Chat{}
	for _, agent := range agents {
		id, err := forum.WaitTopic(hub.waiting(), agent)
		is.NoErr(err)
		topics[agent] = forum.As(owner).In(id)
		hub.eventually("the hub has the topic", func() bool { return strings.Contains(hub.read(".hermit/fleet.json"), `"`+agent+`"`) })
		topics[agent].Say("/status")
		hub.expect(topics[agent], agent+" is ")
	}
	time.Sleep(time.Second) // for the machines to note the names, as a first start needs the server

	messages := 200
	if *soakLong {
		messages = 3000
	}
	counts, sent := map[string]int{}, map[soakLane][]string{}
	var plan []soakFault
	active := map[string]func() bool{} // by victim: ends the fault if it is time
	for i := range messages {
		maps.DeleteFunc(active, func(_ string, over func() bool) bool { return over() })
		if len(plan) == 0 {
			plan = planFaults(t, random, server, machines)
		}
		if f := plan[0]; i%20 == 0 && active[f.victim] == nil {
			plan = plan[1:]
			counts[f.kind]++
			f.begin()
			until := time.Now().Add(f.lasts)
			active[f.victim] = func() bool {
				over := time.Now().After(until)
				if over {
					f.end()
				}
				return over
			}
		}
		// The stand-in does nothing odd for a tag that ends in 0.
		lane, tag := soakLane{"phone", agents[random.IntN(len(agents))]}, fmt.Sprintf("msg-%05d0", i)
		if from := machines[random.IntN(len(machines))]; random.IntN(4) == 0 && active[from.name] == nil {
			lane.sender = from.name
			from.ok("send", "--detach", lane.agent, tag)
		} else {
			topics[lane.agent].Say(tag)
		}
		sent[lane] = append(sent[lane], tag)
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
	}
	hub.eventually("the last faults have ended", func() bool {
		maps.DeleteFunc(active, func(_ string, over func() bool) bool { return over() })
		return len(active) == 0
	})

	for _, m := range machines {
		m.eventually(m.name+" has passed on its messages", func() bool {
			left, _ := filepath.Glob(filepath.Join(m.root, ".hermit/cluster/outbox/*.json"))
			return len(left) == 0 && bot.Pending() == 0
		})
	}
	for _, m := range machines {
		for _, agent := range m.agents {
			topics[agent].Say("msg-999990")
			m.expect(topics[agent], "done msg-999990")
			m.eventually(agent+" has sent its replies", func() bool {
				left, _ := filepath.Glob(filepath.Join(m.root, ".hermit/agents", agent, "queue/*.json"))
				return len(left) == 0
			})
			m.judge(agent, topics[agent], sent, counts)
		}
	}
	t.Logf("%d messages: %v", messages, counts)
	for _, f := range planFaults(t, random, server, machines) {
		if counts[f.kind] == 0 {
			t.Errorf("there was no %s", f.kind)
		}
	}
}

// planFaults returns one round, which has each kind.
func planFaults(t *testing.T, random *rand.Rand, server *clustertest.Server, machines []*soakMachine) []soakFault {
	brief := func() time.Duration { return time.Duration(random.IntN(2500)) * time.Millisecond }
	cut := func(kind string, m *soakMachine, lasts time.Duration) soakFault {
		link := func(state string) func() { return func() { mustRun(t, "ip", "link", "set", m.name, state) } }
		return soakFault{kind, "link of " + m.name, lasts, link("down"), link("up")}
	}
	plan := []soakFault{
		{"server kill", "server", brief(), server.Kill, func() { server.Start(t) }},
		{"lost store", "server", brief(), server.Wipe, func() { server.Start(t) }},
		cut("brief cut", machines[random.IntN(len(machines))], brief()),
		cut("long cut", machines[random.IntN(len(machines))], 17*time.Second), // longer than its connection lasts
	}
	for _, m := range machines {
		plan = append(plan, soakFault{"kill of " + m.name, m.name, brief(), func() { m.fleet.kill() }, m.boot})
	}
	random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	// Last, since a fault that needs the same victim waits for it.
	long := slices.IndexFunc(plan, func(f soakFault) bool { return f.kind == "long cut" })
	plan[long], plan[len(plan)-1] = plan[len(plan)-1], plan[long]
	return plan
}

// judge compares an agent's topic with what the agent was sent.
func (m *soakMachine) judge(agent string, topic *telegramtest.Chat, sent map[soakLane][]string, counts map[string]int) {
	answer := regexp.MustCompile(`done (?:msg-\d+ )*(msg-\d+) in run (\d+)`)
	place, run := map[string]int{}, map[string]string{}
	for i, shown := range topic.Messages() {
		switch found := answer.FindStringSubmatch(shown.Text); {
		case strings.HasPrefix(shown.Text, "Waiting: "):
			counts["notices of waiting"]++
		case found == nil:
		case run[found[1]] == "":
			place[found[1]], run[found[1]] = i, found[2]
		case run[found[1]] == found[2]:
			counts["replies shown twice"]++
		default:
			m.t.Errorf("%s: %s was answered by two turns", agent, found[1])
		}
	}
	var setAside string
	records, _ := filepath.Glob(filepath.Join(m.root, ".hermit/agents", agent, "set-aside/*/*"))
	for _, path := range records {
		data, _ := os.ReadFile(path)
		setAside += string(data)
	}
	reports := countText(topic, "The program stopped twice")
	for lane, tags := range sent {
		if lane.agent != agent {
			continue
		}
		last := -1
		for _, tag := range tags {
			switch at, answered := place[tag]; {
			case !answered && reports > 0 && strings.Contains(setAside, tag):
				reports--
				counts["set aside after two kills, and reported"]++
			case !answered:
				m.t.Errorf("%s: %s, from %s, was lost", agent, tag, lane.sender)
			case at < last:
				m.t.Errorf("%s: %s, from %s, was answered out of order", agent, tag, lane.sender)
			default:
				last = at
				counts["answered in order"]++
			}
		}
	}
}
