package clustertest

import (
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestTheManualHasThisConfiguration(t *testing.T) {
	page, err := os.ReadFile("../../docs/cluster.md")
	is.New(t).NoErr(err)
	is.New(t).True(strings.Contains(string(page), "\n"+storeConfig+accessConfig+"```"))
}
