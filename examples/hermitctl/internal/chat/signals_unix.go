//go:build unix

package chat

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

func watchSize() (resized <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGWINCH)
	return signals, func() { signal.Stop(signals) }
}

// stopJob does what the terminal would at Ctrl-Z, and returns when the job goes on.
func stopJob() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	_ = syscall.Kill(0, syscall.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(time.Second): // with no shell to return to, nothing stops
	}
}
