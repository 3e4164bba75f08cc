package reaper

import (
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// storesOf lists where an agent may have sessions: the store of its own login, if
// it has one, and the usual one, which has any from before that.
func storesOf(m fleet.Member, usual hermit.Archive) []hermit.Archive {
	if own := m.Archive(usual); location(own) != location(usual) {
		return []hermit.Archive{own, usual}
	}
	return []hermit.Archive{usual}
}

// location is "" for an archive that cannot name its folder.
func location(archive hermit.Archive) string {
	locator, ok := archive.(hermit.Locator)
	if !ok {
		return ""
	}
	folder, _ := locator.Location() // listing it reports the error
	return folder
}
