// Package service runs a fleet as a systemd user unit or a LaunchAgent.
//
// A stop sends SIGTERM to the fleet alone, which has 60 seconds to end its turns.
// The unit has KillMode=process, since any other mode would kill a tmux server that
// the fleet started, with the user's own sessions on it. The LaunchAgent is
// Interactive, since launchd throttles any other kind, and its children.
package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// unitMode lets others read a unit, or systemd warns of it.
const unitMode = 0o644

// A Service is `hermitctl up` for one root.
type Service struct {
	Root hermit.Root
	// Program is hermitctl, at a path that lasts.
	Program string
	// Env is written into the unit, and so must hold no secret.
	Env map[string]string
	// Launchd makes it a LaunchAgent. The default is systemd.
	Launchd bool
}

// Name is the unit's name or the label. Each root has its own.
func (s Service) Name() string {
	name := "hermitkit"
	if home, _ := os.UserHomeDir(); string(s.Root) != filepath.Join(home, "hermits") {
		sum := sha256.Sum256([]byte(s.Root))
		name += fmt.Sprintf("-%x", sum[:4])
	}
	if s.Launchd {
		return "com." + name + ".fleet"
	}
	return name + ".service"
}

// Path returns where the unit or plist is installed.
func (s Service) Path() (string, error) {
	systemd, launchd, err := Folders()
	if s.Launchd {
		return filepath.Join(launchd, s.Name()+".plist"), err
	}
	return filepath.Join(systemd, s.Name()), err
}

func (s Service) log() string { return s.Root.Private("service.log") }

// Logs says how to read what the fleet prints.
func (s Service) Logs() string {
	if s.Launchd {
		return "tail -f " + strconv.Quote(s.log())
	}
	return "journalctl --user -f -u " + s.Name()
}

// Install writes the unit and starts it. One that runs already is restarted only
// if the unit has changed, or restart is set. It reports whether either was so.
func (s Service) Install(ctx context.Context, restart bool) (changed bool, err error) {
	text, errText := s.Text()
	path, errPath := s.Path()
	if err := errors.Join(errText, errPath); err != nil {
		return false, err
	}
	old, errOld := os.ReadFile(path)
	// This file says that the unit was written, and the service not yet restarted.
	pending := s.Root.Private("service.pending")
	_, errPending := os.Stat(pending)
	changed = restart || errPending == nil || !bytes.Equal(old, text)
	if changed {
		if err := hermit.WriteFile(pending, nil); err != nil {
			return false, err
		}
		err = hermit.WriteFileMode(path, text, unitMode)
	} else {
		err = os.Chmod(path, unitMode)
	}
	if err != nil {
		return false, err
	}
	if err = s.start(ctx, path, changed); err == nil {
		return changed, os.RemoveAll(pending)
	}
	// The file is put back, so that the next login starts what worked before.
	if errOld == nil {
		err = errors.Join(err, hermit.RewriteFile(path, old))
	} else {
		if !s.Launchd {
			_, _ = Systemctl(ctx, "disable", "--now", s.Name()) // enable may have left a link to the file
		}
		err = errors.Join(err, os.Remove(path))
	}
	return false, fmt.Errorf("%w\nRun this in a login session of your own, not under su or sudo. With no service manager, run `hermitctl up`", err)
}

func (s Service) start(ctx context.Context, path string, restart bool) error {
	if !s.Launchd {
		verb := "start"
		if restart {
			verb = "restart"
		}
		for _, args := range [][]string{{"daemon-reload"}, {"enable", s.Name()}, {verb, s.Name()}} {
			if _, err := Systemctl(ctx, args...); err != nil {
				return err
			}
		}
		return nil
	}
	if _, err := Launchctl(ctx, "enable", Domain()+"/"+s.Name()); err != nil {
		return err
	}
	if !restart && Loaded(ctx, s.Name()) {
		_, err := Launchctl(ctx, "kickstart", Domain()+"/"+s.Name()) // starts it only if it is stopped
		return err
	}
	if err := Unload(ctx, s.Name()); err != nil {
		return err
	}
	// bootout can return while the job is still ending, and until then bootstrap fails.
	for deadline := time.Now().Add(stopSeconds * time.Second); ; time.Sleep(time.Second / 2) {
		ending := Loaded(ctx, s.Name())
		if _, err := Launchctl(ctx, "bootstrap", Domain(), path); err == nil || !ending || time.Now().After(deadline) {
			return err
		}
	}
}

// Uninstall stops the service and removes its file. It reports whether there was one.
func (s Service) Uninstall(ctx context.Context) (existed bool, err error) {
	path, err := s.Path()
	if err != nil {
		return false, err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if s.Launchd {
		err = Unload(ctx, s.Name())
	} else {
		_, err = Systemctl(ctx, "disable", "--now", s.Name())
	}
	if err == nil {
		err = os.RemoveAll(path)
	}
	if err == nil && !s.Launchd {
		_, err = Systemctl(ctx, "daemon-reload")
	}
	return true, err
}

// Advice lists what may yet keep an installed service from doing its work.
func (s Service) Advice(ctx context.Context) (lines []string) {
	if s.Launchd {
		lines = append(lines, "A LaunchAgent runs while you are logged in and the Mac is awake. For an unattended Mac, turn on automatic login and turn off sleep.")
	} else if out, _ := run(ctx, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger"); strings.TrimSpace(out) != "Linger=yes" {
		lines = append(lines, "It stops when you log out, and does not start at boot, until you turn on lingering: loginctl enable-linger")
	}
	return append(lines, s.leftOut()...)
}
