package claude

import (
	"testing"

	"github.com/matryer/is"
)

func TestNoCommandPassesForAnotherScope(t *testing.T) {
	wider := commandScope("rm x", []string{"outside the sandbox"})
	is.New(t).True(commandScope(wider, nil) != wider)
}
