package echo

import (
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestATurnHasEventsAndNamesNoSession(t *testing.T) {
	is := is.New(t)
	var kinds []hermit.EventKind
	s, err := Host{}.Open(t.Context(), hermit.Spec{Dir: t.TempDir(), Resume: "a real one", OnEvent: func(e hermit.Event) { kinds = append(kinds, e.Kind) }})
	is.NoErr(err)
	r, err := s.Turn(t.Context(), hermit.Prompt{Text: "hello"})
	is.NoErr(err)
	is.Equal(r.Text, Label+"\n\nhello")
	is.Equal(r.Session, "")
	is.Equal(kinds, []hermit.EventKind{hermit.EventTurnStart, hermit.EventTurnEnd})

	is.NoErr(s.Close())
	_, err = s.Turn(t.Context(), hermit.Prompt{Text: "more"})
	is.True(err != nil)
}
