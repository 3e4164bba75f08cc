//go:build !unix

package console

import "os"

// InBackground is false where shells have no job control.
func InBackground(*os.File) bool { return false }
