package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestFilesWaitForAFullStoreAndSayWhy(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	topic := r.up()
	resize := func(bytes int64) {
		_, err := r.hub.relay.depot.Load().js.UpdateObjectStore(r.ctx, jetstream.ObjectStoreConfig{Bucket: filesBucket, TTL: fileLife, MaxBytes: bytes})
		r.is.NoErr(err)
	}
	resize(1 << 20)
	data, path := make([]byte, 2<<20), filepath.Join(t.TempDir(), "out.bin")
	r.is.NoErr(os.WriteFile(path, data, 0o600))
	topic.Send(telegramtest.Post{Text: "inward", File: &telegramtest.File{Name: "in.bin", Data: data}})
	r.expect(topic, "because the object store on the cluster's server is full")
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Text: "outward", Files: []string{path}}))
	r.expect(topic, "Waiting: the object store")
	resize(64 << 20)
	r.expect(topic, "outward")
	r.expect(topic, "echo: inward")
	r.is.Equal(shown(topic, "Waiting: the object store"), 1)
	r.awaitClean(r.hub, r.laptop)
}
