package hook

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
)

func TestNotify(t *testing.T) {
	r := newRig(t).with("ZELLIJ_PANE_ID=1")
	ask := Input{Event: PermissionRequest, Tool: "Ba\x1b]0;x\a\u009c\nsh"}
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		is.Equal(r.fire("notify=never", ask), Output{})
		is.Equal(r.fire("notify", ask), Output{Terminal: "\a\x1b]9;Claude Code — Permission requested: Ba]0;xsh in my.app\a"})
		time.Sleep(9 * time.Second)
		is.Equal(r.fire("notify", ask), Output{})
		is.True(r.with("ZELLIJ_PANE_ID=2").fire("notify", ask).Terminal != "")

		time.Sleep(time.Second)
		out := r.fire("notify=unfocused", ask)
		is.True(out.Terminal != "" && strings.Contains(out.Warning, "cannot be known"))
		time.Sleep(time.Hour)
		out = r.fire("notify=unfocused", ask)
		is.True(out.Terminal != "" && out.Warning == "")
	})
}

func TestNotifyOnceAmongMany(t *testing.T) {
	r := newRig(t)
	synctest.Test(t, func(t *testing.T) {
		var wg sync.WaitGroup
		var toasts atomic.Int32
		for range 20 {
			wg.Go(func() {
				if r.fire("notify", Input{Event: PermissionRequest}).Terminal != "" {
					toasts.Add(1)
				}
			})
		}
		wg.Wait()
		is.New(t).Equal(toasts.Load(), int32(1))
	})
}
