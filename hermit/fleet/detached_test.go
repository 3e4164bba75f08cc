package fleet_test

import (
	"strings"
	"testing"
)

func TestADetachedMessageIsLabelledAndOutlastsARestart(t *testing.T) {
	r := newRig(t, "ada")
	chat := r.bot("ada").Direct(owner)
	r.start()
	chat.Say("/pause")
	r.expect(chat, "paused")
	for _, args := range [][]string{{"/reset", "CI"}, {"the `build`\nfailed"}} {
		_, err := r.client.Call(r.ctx, "send-detached", "ada", args...)
		r.NoErr(err)
	}
	for want, args := range map[string][]string{"empty": {" "}, "cannot name": {"hi", "the user]"}} {
		_, err := r.client.Call(r.ctx, "send-detached", "ada", args...)
		r.True(err != nil && strings.Contains(err.Error(), want))
	}
	_, err := r.client.Call(r.ctx, "send-detached", "nobody", "hi")
	r.True(err != nil)

	r.stop()
	r.start()
	chat.Say("/resume")
	first := r.expect(chat, "ada heard [From the script CI, not from the user.")
	r.True(strings.HasPrefix(first.Text, "📨 From the script CI: /reset\n") && strings.HasSuffix(first.Text, "\n/reset"))
	second := r.expect(chat, "ada heard [From a script, not from the user.")
	r.True(strings.HasPrefix(second.Text, "📨 From a script: the 'build' failed\n"))
	r.Equal(len(r.host.Calls()), 2)
}
