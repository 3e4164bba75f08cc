package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/picture"
)

func imageGuard(_ context.Context, in *Input) (Output, error) {
	if in.Event != PreToolUse || in.Tool != "Read" {
		return Output{}, nil
	}
	args, err := in.Args()
	file := args.FilePath
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(file))) {
		return Output{}, err
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(in.Cwd, file)
	}
	if info, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return Output{}, nil // Read will say so
	}
	f, err := os.Open(file)
	if err != nil {
		return Output{}, err
	}
	defer f.Close()
	var small bytes.Buffer
	info, err := picture.Shrink(&small, f)
	if errors.Is(err, hermit.ErrTooLarge) {
		return Output{Block: fmt.Sprintf("%s is too large to be read or shrunk (%v). Crop or scale it to at most %d px a side, and read that.",
			file, err, picture.MaxSide)}, nil
	}
	if err != nil || !info.Shrunk {
		return Output{}, err
	}

	// The copy stays on the original's side of the project's boundary, so that
	// Claude Code asks for permission when it would have, and only then.
	home := stateHome(in, in.Project())
	dir := filepath.Join(home, stateDir, "images")
	inProject, _ := filepath.Rel(in.Project(), file)
	if inHome, _ := filepath.Rel(home, file); filepath.IsLocal(inProject) || filepath.IsLocal(inHome) {
		err = ignoreState(agentAt(home))
	} else {
		dir, err = userScratch(in)
	}
	if err != nil {
		return Output{}, err
	}
	copied, err := scratchPath(dir, "image", file)
	if copied += "." + info.Format; err == nil {
		err = hermit.WriteFile(copied, small.Bytes())
	}
	if err != nil {
		return Output{}, err
	}
	input, err := in.With("file_path", copied)
	return Output{ToolInput: input, Context: fmt.Sprintf("You are shown a copy of %s, scaled down to %d×%d.", file, info.Width, info.Height)}, err
}
