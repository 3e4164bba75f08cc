//go:build !linux

package reaper

import (
	"errors"
	"runtime"
)

func (Bin) freedesktopPlace(string) (place, error) {
	return nil, errors.New("that of " + runtime.GOOS + " is not supported")
}
