package cluster

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/clustertest"
)

func TestNamesOutliveOneServerOfThree(t *testing.T) {
	is := is.New(t) // not parallel, so that no other test takes the ports meanwhile
	var routes, urls []string
	for range 3 {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		is.NoErr(err)
		routes = append(routes, free.Addr().String())
		is.NoErr(free.Close())
	}
	var servers []*clustertest.Server
	for i, route := range routes {
		s := &clustertest.Server{Open: true, Config: fmt.Sprintf("server_name: s%d\ncluster { name: c, listen: %q, routes: [\"nats://%s\"] }\n",
			i, route, strings.Join(routes, `", "nats://`))}
		s.Start(t)
		servers = append(servers, s)
		urls = append(urls, s.URL())
	}
	t.Parallel()
	join := func(name string, agents ...string) *testMachine {
		m := newMachine(t, servers[0], name, agents...)
		settings := fmt.Sprintf("[cluster]\nurl = %q\nmachine = %q\nreplicas = 3\n", strings.Join(urls, ","), name)
		is.NoErr(os.WriteFile(m.config.Path(""), []byte(settings), 0o600))
		return m.join()
	}
	home := join("home", "asst")
	home.awaitOwner("asst", "home")
	c, err := home.link.current()
	is.NoErr(err)
	stream, err := c.js.Stream(t.Context(), "KV_"+namesBucket)
	is.NoErr(err)
	info := stream.CachedInfo()
	is.Equal(info.Config.Replicas, 3)
	home.stop() // so that only the servers remember

	servers[info.Cluster.Leader[1]-'0'].Wipe()
	laptop := join("laptop", "asst", "coder")
	laptop.awaitOwner("coder", "laptop")
	laptop.awaitOwner("asst", "home")
	laptop.awaitServed("asst", false)
}
