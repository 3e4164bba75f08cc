package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// notifyOp takes a text and then the absolute paths of files.
func (o operations) notifyOp(_ context.Context, c local.Call) (string, error) {
	f := o.fleet
	if len(c.Args) == 0 {
		return "", errors.New("there is nothing to send")
	}
	files := c.Args[1:]
	if len(files) > 0 && c.Caller != nil && c.Caller.Role != hermit.FullAccess {
		m, err := f.member(c.Agent)
		if err != nil {
			return "", err
		}
		staging, err := os.MkdirTemp(f.Root.Private(), ".tmp-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(staging)
		for i, path := range files {
			files[i] = filepath.Join(staging, strconv.Itoa(i), filepath.Base(path))
			if err := internal.CopyOut(files[i], m.Agent, path, hermit.MaxFile); err != nil {
				return "", fmt.Errorf("a sandboxed session may send only files in its workspace or working directory: %w", err)
			}
		}
	}
	reply := hermit.Reply{Text: c.Args[0], Files: files}
	err := f.withBridge(c.Agent, func(m *member) error {
		if c.Op == "notify" {
			reply.Chat = askingChat(m, c)
		}
		return m.bridge.Post(reply)
	})
	if err != nil {
		return "", err
	}
	if _, known := f.Home(c.Agent); !known && reply.Chat == (hermit.Chat{}) {
		return c.Agent + " has no home chat yet, so this is kept until it has one.", nil
	}
	return "", nil
}

// AskingChat returns the chat in which a person began the turn that makes the
// call. For any other call it is the zero Chat, which is home.
func (f *Fleet) AskingChat(c local.Call) hermit.Chat {
	m, err := f.member(c.Agent)
	if err != nil {
		return hermit.Chat{}
	}
	return askingChat(m, c)
}

func askingChat(m *member, c local.Call) hermit.Chat {
	if c.Caller == nil || c.Caller.Agent != c.Agent || c.Caller.Aside {
		return hermit.Chat{}
	}
	by, running := m.bridge.Latest()
	if !running || by.From.ID == "" || !byPerson(by) {
		return hermit.Chat{}
	}
	return by.Chat
}
