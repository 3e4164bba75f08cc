//go:build unix

package main

import (
	"os"
	"syscall"
)

// raceReports is a folder, named by the linker.
var raceReports string

// The tests add this file to each program that they build with the race detector.
// That reads GORACE before any Go code runs, so a process whose environment was
// wiped must start again for its reports to be found.
func init() {
	if os.Getenv("GORACE") != "" {
		return
	}
	self, err := os.Executable()
	if err == nil {
		err = os.Setenv("GORACE", `atexit_sleep_ms=0 log_path="`+raceReports+`/pid"`)
	}
	if err == nil {
		err = syscall.Exec(self, os.Args, os.Environ())
	}
	panic(err)
}
