package codex

import (
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// Whatever a rollout holds, nothing of it is reported twice.
func FuzzTail(f *testing.F) {
	const id = "01a2c969-29ac-7421-8226-d88b59b743d9"
	f.Add([]byte(`{"type":"token_usage_record","payload":{"thread_id":"` + id + `","model":"m","usage":{"input_tokens":5}}}
{"type":"event_msg","payload":{"item":{"agent_thread_id":"` + id + `"},"rate_limits":{"primary":{"used_percent":5}}}}
{"type":"response_item","payload":{"type":"function_call_output","output":[{"text":"a"}]}}
{"type":"torn`))
	f.Fuzz(func(t *testing.T, rollout []byte) {
		is, h := is.New(t), &Host{Home: t.TempDir(), Env: []string{}}
		is.NoErr(hermit.WriteFile(filepath.Join(h.Home, "sessions/2026/01/01/rollout-x-"+id+".jsonl"), rollout))
		bookmark, err := h.Tail(t.Context(), hermit.Spec{Resume: id}, "", func(hermit.Event) {})
		is.NoErr(err)
		_, err = h.Tail(t.Context(), hermit.Spec{Resume: id}, bookmark, func(e hermit.Event) { t.Errorf("again: %+v", e) })
		is.NoErr(err)
	})
}
