package service

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Folders returns where the user's systemd units and LaunchAgents are kept.
func Folders() (systemd, launchd string, err error) {
	home, err := os.UserHomeDir()
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	return filepath.Join(config, "systemd", "user"), filepath.Join(home, "Library", "LaunchAgents"), err
}

// Systemctl calls the user's systemd. Times in its output are in UTC.
func Systemctl(ctx context.Context, args ...string) (string, error) {
	return run(ctx, "systemctl", append([]string{"--user"}, args...)...)
}

// Launchctl calls launchd.
func Launchctl(ctx context.Context, args ...string) (string, error) {
	return run(ctx, "launchctl", args...)
}

// Domain is the user's part of launchd.
func Domain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

// Loaded reports whether launchd has a job.
func Loaded(ctx context.Context, label string) bool {
	_, err := Launchctl(ctx, "print", Domain()+"/"+label)
	return err == nil
}

// Unload takes a job out of launchd, if it is there.
func Unload(ctx context.Context, label string) error {
	if !Loaded(ctx, label) {
		return nil
	}
	_, err := Launchctl(ctx, "bootout", Domain()+"/"+label)
	if err != nil && !Loaded(ctx, label) {
		return nil
	}
	return err
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stopSeconds*time.Second)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "TZ=UTC", "LC_ALL=C"), &stderr, time.Second
	out, err := cmd.Output()
	if said := strings.TrimSpace(stderr.String()); err != nil && said != "" {
		err = fmt.Errorf("%s (%w)", said, err)
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", program, strings.Join(args, " "), err)
	}
	return string(out), err
}
