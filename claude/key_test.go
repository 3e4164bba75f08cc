package claude

import (
	"testing"

	"github.com/matryer/is"
)

func TestOnlyMacOSComposesAWorkingDirectory(t *testing.T) {
	is := is.New(t)
	is.Equal(composed("darwin", "/cafe\u0301"), "/caf\u00e9")
	is.Equal(composed("linux", "/cafe\u0301"), "/cafe\u0301")
}
