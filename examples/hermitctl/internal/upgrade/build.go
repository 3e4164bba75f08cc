package upgrade

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/hermitkit/hermitkit/hermit/local"
)

// A build tells one hermitctl from another.
type build struct {
	Version string `json:"version"`
	// Size tells those apart that have no version, and Made which is the later.
	Size int64     `json:"size"`
	Made time.Time `json:"made"`
}

func thisBuild() build {
	path, _ := os.Executable() // without it, builds differ by their version alone
	b := buildAt(path)
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = info.Main.Version
	}
	return b
}

func buildAt(path string) build {
	info, err := os.Stat(path)
	if err != nil {
		return build{}
	}
	return build{Size: info.Size(), Made: info.ModTime()}
}

func (b build) String() string {
	if b.Version == "" || b.Version == "(devel)" {
		return "the hermitctl of " + b.Made.Local().Format("2 Jan 2006 15:04")
	}
	return "hermitctl " + b.Version
}

// A Remark is what there is to say of a running fleet, and what can be done.
type Remark struct{ Detail, Mend string }

// CheckFleet reports whether the running fleet is about to end, or is older than this
// program. kept is the copy that `up` makes of itself. It is false when no fleet answers.
func CheckFleet(ctx context.Context, c local.Client, kept string) (Remark, bool) {
	now, err := ask(ctx, c)
	if now.Goal != "" {
		return Remark{"the fleet " + now.Goal.verb() + " once the running turns have ended, and meanwhile begins no other", "`hermitctl " + string(now.Goal) + " --now` cuts them short"}, true
	}
	running, this := now.Build, thisBuild()
	mend := "run `hermitctl restart`, which lets running turns end first"
	if errors.Is(err, errOldFleet) {
		running = buildAt(kept)
		mend = "stop it and run `hermitctl up`, or, if it is the service, run `hermitctl service install`"
	}
	same := running.Size == this.Size && running.Version == this.Version
	if running.Made.IsZero() || same || !running.Made.Before(this.Made) {
		return Remark{}, false
	}
	return Remark{"the running fleet is " + running.String() + ", which is older than this one", mend}, true
}
