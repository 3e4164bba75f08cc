package pane_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/pane"
)

func TestEventsCopeWithAMissingOrBrokenMap(t *testing.T) {
	is, m := is.New(t), pane.Events(filepath.Join(t.TempDir(), "panes"))
	list, err := m.List()
	is.True(len(list) == 0 && err == nil)

	is.NoErr(m.Put(pane.Event{Server: "a", Pane: "%1", Name: "PreToolUse", Dir: strings.Repeat("long", 1000)}))
	is.NoErr(m.Put(pane.Event{Server: "a", Pane: "%1", Name: "Stop", Time: time.Unix(2, 0)}))
	is.NoErr(m.Put(pane.Event{Server: "b", Pane: "%1", Name: "SessionStart", Time: time.Unix(1, 0)}))
	is.NoErr(os.WriteFile(filepath.Join(string(m), "torn.json"), []byte("{"), 0o600))
	list, err = m.List()
	is.True(err != nil)
	is.True(len(list) == 2 && list[0].Name == "Stop" && list[1].Server == "b")
}

func TestEventsDoNotGrowForEver(t *testing.T) {
	is, m := is.New(t), pane.Events(t.TempDir())
	plant := func(name string, age time.Duration) {
		path := filepath.Join(string(m), name+".json")
		is.NoErr(os.WriteFile(path, []byte("{}"), 0o600))
		is.NoErr(os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	plant("old", 31*24*time.Hour)
	is.NoErr(m.Put(pane.Event{Pane: "%1", Time: time.Unix(1, 0)}))
	list, _ := m.List()
	is.Equal(len(list), 1)

	for i := range 600 {
		plant(strconv.Itoa(i), time.Hour)
	}
	is.NoErr(m.Put(pane.Event{Pane: "%2", Time: time.Unix(2, 0)}))
	list, _ = m.List()
	is.True(len(list) == 500 && list[0].Pane == "%2" && list[1].Pane == "%1")
}
