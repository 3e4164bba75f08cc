//go:build !linux && !darwin

package local

import "errors"

func peerPID(uintptr) (int, error) { return 0, errors.ErrUnsupported }
