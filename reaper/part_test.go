package reaper_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/reaper"
)

func TestThePartsJobFollowsTheSettings(t *testing.T) {
	is, f := is.New(t), newFarm(t)
	a := f.agent("a")
	live, _ := f.session("claude", a.Dir(), "")
	_, dead := f.session("claude", a.Dir(), "")
	f.name(a, statusFile, live)
	config := f.Config
	config.Sections = fleet.Sections(reaper.Part{})
	config.CLIs = fleet.CLIs{{Name: "claude", Host: f.Archives["claude"].(hermit.Host)}}
	night := func(part reaper.Part, settings string) (string, error) {
		is.NoErr(hermit.WriteFile(config.Path(""), []byte("[reaper]\ndry_run = true\n"+settings)))
		var w fleet.Wiring
		is.NoErr(part.Join(t.Context(), &fleet.Fleet{Config: config}, &w))
		return w.Jobs[0].Run(t.Context())
	}

	text, err := night(reaper.Part{}, "age_days = 10")
	is.NoErr(err)
	is.Equal(text, "") // the session is 9 days old
	text, err = night(reaper.Part{AgeDays: new(8.0)}, "age_days = 10")
	is.NoErr(err)
	is.True(text != "")
	_, err = os.Stat(dead)
	is.NoErr(err) // it was a dry run

	_, err = night(reaper.Part{}, "age_days = -1")
	is.True(strings.Contains(err.Error(), "hermit.toml: age_days"))

	put(t, filepath.Join(a.Dir(), "inbox", "photo"), "", 9*day)
	text, err = night(reaper.Part{}, "age_days = 10\nreceived_days = 8")
	is.NoErr(err)
	is.True(strings.Contains(text, "received files"))
	_, err = night(reaper.Part{}, "received_days = 0")
	is.True(strings.Contains(err.Error(), "hermit.toml: received_days"))
}
