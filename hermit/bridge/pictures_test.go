package bridge

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestLinkedPicturesAreSentIfTheRoleCouldSendThem(t *testing.T) {
	bubble(t, func(r *rig) {
		dir, outside := r.Agent.Dir(), filepath.Join(r.t.TempDir(), "secret.png")
		for path, data := range map[string]string{outside: "outside", filepath.Join(dir, "my plot.png"): "plot", filepath.Join(dir, "b.JPG"): "b", filepath.Join(dir, "code.png"): "code"} {
			r.is.NoErr(os.WriteFile(path, []byte(data), 0o600))
		}
		r.is.NoErr(os.Symlink(outside, filepath.Join(dir, "link.png")))
		text := "![a](my%20plot.png) [again](<my plot.png>) [b](file://" + dir + "/b.JPG \"title\") ![s](" + outside + ") ![l](link.png)\n" +
			"![gone](gone.png) ![web](https://example.com/b.JPG) `![c](code.png)`\n```\n![c](code.png)\n```"
		sent := func() (all []string) {
			d := r.talk(script(step{Text: text}))
			r.is.Equal(d.Text, text)
			for _, data := range d.Contents {
				all = append(all, string(data))
			}
			return all
		}
		r.start()
		r.is.Equal(sent(), []string{"plot", "b", "outside", "outside"})
		r.Role = hermit.Restricted
		r.restart()
		r.is.Equal(sent(), []string{"plot", "b"})
	})
}
