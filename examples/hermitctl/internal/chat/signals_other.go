//go:build !unix

package chat

import "os"

// watchSize has no signal to watch here. Each draw asks for the size anyway.
func watchSize() (resized <-chan os.Signal, stop func()) { return nil, func() {} }

func stopJob() {}
