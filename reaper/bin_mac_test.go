//go:build unix

package reaper

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// These run the choices that macOS gets on any Unix, with a script for its program.

func TestMacUsesTheProgramAndChecksItsWork(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	t.Setenv("HOME", dir)
	program, path := filepath.Join(dir, "trash"), filepath.Join(dir, "-a $(b)")
	is.NoErr(os.WriteFile(path, nil, 0o600))
	run := func(script string) error {
		is.NoErr(os.WriteFile(program, []byte("#!/bin/sh\n"+script), 0o700))
		place, err := Bin{}.macPlace(program)
		is.NoErr(err)
		return place.put(path)
	}
	is.True(strings.Contains(run("echo no room").Error(), "no room")) // though it exits 0
	is.NoErr(run(`mv "$1" "$HOME/moved"`))
}

func TestMacFallsBackToTheFolder(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	t.Setenv("HOME", dir)
	place, err := Bin{}.macPlace(filepath.Join(dir, "missing"))
	is.NoErr(err)
	for range 2 {
		is.NoErr(os.WriteFile(filepath.Join(dir, "s.jsonl"), nil, 0o600))
		is.NoErr(place.put(filepath.Join(dir, "s.jsonl")))
	}
	moved, err := filepath.Glob(filepath.Join(dir, ".Trash", "s.*.jsonl"))
	is.NoErr(err)
	is.Equal(len(moved), 2)
}
