//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestMain(m *testing.M) {
	if os.Getenv("BROWSER_TEST_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

func TestPrintsTheTitle(t *testing.T) {
	is, chromium := is.New(t), hermittest.Program(t, "chromium")
	home, env := hermittest.Scratch(t)
	offline := filepath.Join(home, "chromium")
	is.NoErr(os.WriteFile(offline, fmt.Appendf(nil,
		"#!/bin/sh\nexec '%s' --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \"$@\"\n", chromium), 0o700))
	browser := func(arg string) string {
		cmd := exec.Command(os.Args[0], "-dir", filepath.Join(home, "agents", "scout"), arg)
		cmd.Env, cmd.Stderr = append(env, "BROWSER_TEST_MAIN=1", "CHROME_BIN="+offline), os.Stderr
		out, err := cmd.Output()
		is.NoErr(err)
		return string(out)
	}
	defer browser("-stop")
	is.True(regexp.MustCompile(`^port 199\d\d: Hello\n$`).MatchString(browser("data:text/html,<title>Hello</title>")))
}
