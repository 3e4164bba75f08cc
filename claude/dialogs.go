package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

const (
	importsApproved = "hasClaudeMdExternalIncludesApproved"
	importsAnswered = "hasClaudeMdExternalIncludesWarningShown"
)

// answerDialogs records in .claude.json the answers that have no other place.
func (p *plan) answerDialogs(ctx context.Context) error {
	return editConfig(ctx, p.store.config, func(config *internal.Document) {
		config.Set(true, "projects", filepath.ToSlash(p.dir), "hasTrustDialogAccepted")
		if root := projectRoot(p.dir); p.inWorkspace() {
			approveImports(config, root)
		} else if !config.IsTrue("projects", root, importsApproved) {
			// Someone else's repository gets the preselected answer, which is no.
			config.Set(true, "projects", root, importsAnswered)
		}

		key := hermit.Getenv(p.env, "ANTHROPIC_API_KEY")
		if key+hermit.Getenv(p.env, "ANTHROPIC_AUTH_TOKEN")+hermit.Getenv(p.env, "CLAUDE_CODE_OAUTH_TOKEN") != "" {
			config.Set(true, "hasCompletedOnboarding") // without a credential, onboarding is where one signs in
		}
		var answered struct{ Approved, Rejected []string }
		_ = json.Unmarshal(config.Get("customApiKeyResponses"), &answered)
		if tail := key[max(0, len(key)-20):]; key != "" && !slices.Contains(append(answered.Approved, answered.Rejected...), tail) {
			config.Extend([]string{tail}, "customApiKeyResponses", "approved") // a headless run uses it unasked
		}
	})
}

// allowLinks lets a headless clone load the persona files that it links to.
// Unapproved, they are dropped without a word.
func (p *plan) allowLinks(ctx context.Context) error {
	if !p.inWorkspace() {
		return nil
	}
	entries, err := os.ReadDir(p.dir)
	if err != nil || !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Type() == fs.ModeSymlink && filepath.Ext(e.Name()) == ".md"
	}) {
		return err
	}
	return editConfig(ctx, p.store.config, func(config *internal.Document) { approveImports(config, projectRoot(p.dir)) })
}

func (p *plan) inWorkspace() bool {
	return p.spec.Agent != nil && realPath(p.spec.Agent.Dir()) == p.dir
}

func approveImports(config *internal.Document, root string) {
	config.Set(true, "projects", root, importsApproved)
	config.Set(true, "projects", root, importsAnswered)
}

// projectRoot returns the key in .claude.json under which the CLI looks for
// dir's answers: the main worktree of the repository around dir, else dir.
func projectRoot(dir string) string {
	follow := func(base, file, prefix string) string {
		data, err := os.ReadFile(filepath.Join(base, file))
		target := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
		if err != nil || filepath.IsAbs(target) {
			return target
		}
		return filepath.Join(base, target)
	}
	root := dir
	for {
		if _, err := os.Stat(filepath.Join(root, ".git")); err == nil {
			break
		}
		if root == filepath.Dir(root) {
			return filepath.ToSlash(dir)
		}
		root = filepath.Dir(root)
	}
	if own := follow(root, ".git", "gitdir:"); own != "" {
		if common := follow(own, "commondir", ""); filepath.Base(common) == ".git" {
			root = realPath(filepath.Dir(common))
		} else if common != "" { // a bare repository
			root = realPath(common)
		}
	}
	return filepath.ToSlash(root)
}

// dialogSettings returns the answers that can last for one launch only.
func (p *plan) dialogSettings() internal.Document {
	var settings internal.Document
	settings.Set(true, "skipDangerousModePermissionPrompt")
	servers := map[string]json.RawMessage{}
	for dir := p.dir; ; dir = filepath.Dir(dir) {
		if data, err := p.read(filepath.Join(dir, ".mcp.json")); err == nil {
			file := internal.ParseDocument(data)
			_ = json.Unmarshal(file.Get("mcpServers"), &servers) // the CLI reports a broken file
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	if len(servers) > 0 && p.spec.Role == hermit.FullAccess {
		settings.Set(true, "enableAllProjectMcpServers")
	} else {
		settings.Extend(slices.Sorted(maps.Keys(servers)), "disabledMcpjsonServers")
	}
	return settings
}

// editConfig changes .claude.json under the CLI's own lock, and writes it only
// if the edit made a difference.
func editConfig(ctx context.Context, path string, edit func(*internal.Document)) error {
	edited := func() ([]byte, error) {
		old, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		body := bytes.TrimPrefix(old, []byte(bom))
		config := internal.ParseDocument(body)
		if edit(&config); config.Err != nil {
			return nil, fmt.Errorf("%s is broken, so mend it or run claude once by hand: %w", path, config.Err)
		}
		if bytes.Equal(config.Data, body) {
			return nil, nil
		}
		return slices.Concat(old[:len(old)-len(body)], config.Data), nil
	}
	if data, err := edited(); data == nil && err == nil {
		return nil
	}
	unlock, err := lockConfig(ctx, path+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	data, err := edited()
	if data == nil {
		return err
	}
	return hermit.RewriteFile(path, data)
}

// lockConfig takes the lock as the CLI does: by making a folder, which counts
// as abandoned once it has been left alone for a while.
func lockConfig(ctx context.Context, path string) (unlock func(), err error) {
	const stale = 10 * time.Second
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	for {
		err := os.Mkdir(path, 0o700)
		if err == nil {
			return func() { _ = os.Remove(path) }, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if info, err := os.Lstat(path); err == nil && time.Since(info.ModTime()).Abs() > stale {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for %s: %w", path, context.Cause(ctx))
		case <-time.After(10 * time.Millisecond):
		}
	}
}
