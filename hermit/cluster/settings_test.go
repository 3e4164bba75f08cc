package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
	"github.com/nats-io/nkeys"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func configWith(t testing.TB, settings string) fleet.Config {
	config := fleet.Config{Root: hermit.Root(t.TempDir()), Program: "ctl"}
	is.New(t).NoErr(os.WriteFile(config.Path(""), []byte(settings), 0o600))
	return config
}

func TestSettings(t *testing.T) {
	for table, want := range map[string]string{
		`url = "nats://127.0.0.1:4222"`:                      "",
		`url = "nats://[::1]:4222/, nats://LocalHost"`:       "",
		`url = "tls://a.example:4222,tls://b.example:4222"`:  "",
		"url = \"nats://a.example\"\ntrusted_network = true": "",
		`url = "nats://a.example"`:                           "write tls://a.example, or set trusted_network",
		`url = "nats://127.0.0.1,nats://a.example"`:          "needs TLS",
		`url = "nats://localhost.example"`:                   "needs TLS",
		`url = "tls://me:hunter2@a.example"`:                 "agents can read this file",
		`url = "tls://a.example/?token=hunter2"`:             "not a NATS server's",
		`url = "a.example:4222"`:                             "write nats:// or tls://",
		`url = "tls://a.example:99999"`:                      "not a NATS server's",
		``:                                                   "has no url",
		"url = \"nats://127.0.0.1\"\nreplicas = 0":           "1 to 5",
		"url = \"nats://127.0.0.1\"\npassword = \"hunter2\"": "cluster.password",
	} {
		_, err := ReadSettings(configWith(t, "[cluster]\nmachine = \"m\"\n"+table))
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, want %q", table, err, want)
		}
	}
	is := is.New(t)
	_, err := ReadSettings(configWith(t, "[cluster]\nurl = \"nats://127.0.0.1\"\nmachine = \"My Laptop\""))
	mentions(t, fmt.Sprint(err), "no name for a machine")
	alone, err := ReadSettings(configWith(t, `master = "a"`))
	is.NoErr(err)
	is.Equal(alone, Settings{})
	config := configWith(t, "[cluster]\nurl = \"tls://a.example\"\nmachine = \"M\"\nca = \"cert.pem\"")
	s, err := ReadSettings(config)
	is.NoErr(err)
	is.Equal(s, Settings{URL: "tls://a.example", Machine: "m", CA: filepath.Join(string(config.Root), "cert.pem"), Replicas: 1})
}

func FuzzSettingsNeverAdmitAPlainServerBeyondLoopback(f *testing.F) {
	f.Add("nats://127.0.0.1:4222, tls://a.example")
	f.Add("NATS://[::1]/")
	f.Fuzz(func(t *testing.T, list string) {
		s := Settings{URL: list, Machine: "m", Replicas: 1}
		if s.complete("/") != nil {
			return
		}
		servers, err := parseServers(s.URL)
		is.New(t).NoErr(err)
		for _, u := range servers {
			is.New(t).True(isLoopback(u) || u.Scheme == "tls" && s.needsCredentials())
		}
	})
}

func FuzzErrorsNeverRepeatCredentials(f *testing.F) {
	f.Add(":")
	f.Add("\n-----BEGIN NATS USER JWT-----\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := parseCredentials(text + "hunter2")
		is.New(t).True(!strings.Contains(fmt.Sprint(err), "hunter2"))
	})
}

// joinError is why a command on this machine cannot reach the cluster.
func joinError(t *testing.T, config fleet.Config) string {
	v, _, err := Admin{config}.open(t.Context())
	if err == nil {
		v.close()
	}
	return fmt.Sprint(err)
}

func TestEachFaultOfAConnectionNamesItsCause(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	open := &clustertest.Server{Open: true}
	open.Start(t)
	at := func(url, more string) fleet.Config {
		config := configWith(t, fmt.Sprintf("[cluster]\nmachine = \"m\"\nurl = %q\n%s", url, more))
		is.NoErr(SetCredentials(config.Root, "hermit:hunter2"))
		return config
	}
	wrong := at(s.URL(), fmt.Sprintf("ca = %q", s.CA()))
	mentions(t, joinError(t, wrong), "refuses this machine's credentials", "ctl cluster login")
	is.True(!strings.Contains(joinError(t, wrong), "hunter2"))
	mentions(t, joinError(t, at(s.URL(), "")), "is not trusted", "set ca")
	mentions(t, joinError(t, at(s.URL(), `ca = "missing.pem"`)), "ca under [cluster]", "missing.pem")
	mentions(t, joinError(t, at(strings.Replace(open.URL(), "nats:", "tls:", 1), "")), "offers no TLS")

	mentions(t, fmt.Sprint(Admin{wrong}.Login(t.Context(), "hermit:other")), "nothing was changed")
	is.NoErr(Admin{wrong}.Login(t.Context(), "\ufeff"+s.Credentials()+"\r\n"))
	is.Equal(joinError(t, wrong), errNoNames.Error())

	// This is refused before any name is looked up.
	far := configWith(t, "[cluster]\nmachine = \"m\"\nurl = \"tls://nats.invalid\"")
	mentions(t, joinError(t, far), "needs credentials", "ctl cluster login", "trusted_network")

	m := newMachine(t, s, "m", "a")
	settings, err := os.ReadFile(m.config.Path(""))
	is.NoErr(err)
	is.NoErr(os.WriteFile(m.config.Path(""), append(settings, "replicas = 3\n"...), 0o600))
	m.start().awaitProblem("is a single server")

	open.Kill()
	mentions(t, joinError(t, at(open.URL(), "")), "unreachable", open.URL())
}

func TestTokensAndSeedsLogIn(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	key, err := nkeys.CreateUser()
	is.NoErr(err)
	public, err := key.PublicKey()
	is.NoErr(err)
	seed, err := key.Seed()
	is.NoErr(err)
	for credentials, access := range map[string]string{"a-long-token": `token: "a-long-token"`, string(seed): "users: [{nkey: " + public + "}]"} {
		s := &clustertest.Server{Open: true, Config: "authorization {" + access + "}\n"}
		s.Start(t)
		m := newMachine(t, s, "m", "a").start()
		m.awaitProblem("refuses this machine's credentials")
		is.NoErr(Admin{m.config}.Login(t.Context(), credentials))
		eventually(t, "it joins with no restart", m.connected)
	}
}

func TestAnotherWireFormatIsAClearError(t *testing.T) {
	t.Parallel()
	is, s := is.New(t), startServer(t)
	home := newMachine(t, s, "home", "a").join()
	v, c, err := Admin{home.config}.open(t.Context())
	is.NoErr(err)
	defer v.close()

	question := c.message(askPrefix+"home", nil)
	question.Header.Set(wireHeader, "2")
	answer, err := c.nc.RequestMsgWithContext(t.Context(), question)
	is.NoErr(err)
	mentions(t, string(answer.Data), "has wire format 2, and this program has 1")

	_, err = v.registry.kv.PutString(t.Context(), wireKey, "2")
	is.NoErr(err)
	late := newMachine(t, s, "late", "b").start()
	mentions(t, late.awaitProblem("has wire format 2, and this program has 1"), "same release on every machine")
	is.True(late.serves("b"))
}
