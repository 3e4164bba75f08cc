// Package local is a Unix socket as a [hermit.Channel]. It carries terminal
// chat, and the calls by which commands reach a running fleet.
//
// On this channel a chat's ID is an agent's name, and its Topic is one
// connection. A reply with no Topic goes to whoever listens to that agent.
// Only the owner can open the socket, so there is no allow-list.
package local

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// The operations that the server answers itself. Each opens a conversation.
const (
	OpSend = "send"
	OpChat = "chat" // also listens for what is unprompted
)

// A frame is one line of JSON, in either direction. A connection starts with a
// frame that has Op, and the server answers that with Done.
type frame struct {
	Op    string `json:"op,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Args and Said are bytes because JSON's escapes can make text six times as
	// long, which the limit on a line has no room for.
	Args [][]byte `json:"args,omitempty"`
	Said []byte   `json:"said,omitempty"`
	// Drafts, Steer and Unattended are a client's ChatOptions.
	Drafts     bool `json:"drafts,omitempty"`
	Steer      bool `json:"steer,omitempty"`
	Unattended bool `json:"unattended,omitempty"`

	Done  bool   `json:"done,omitempty"`
	Text  string `json:"text,omitempty"`
	Error string `json:"error,omitempty"`

	ID     string        `json:"id,omitempty"`
	Button string        `json:"button,omitempty"`
	Reply  *hermit.Reply `json:"reply,omitempty"`

	// The client answers each Change with Ack.
	Change *change `json:"change,omitempty"`
	Ack    bool    `json:"ack,omitempty"`
}

// A wire is a connection that several goroutines write frames to.
type wire struct {
	net.Conn
	writing sync.Mutex
}

func (w *wire) put(f frame) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	return json.NewEncoder(w.Conn).Encode(f)
}

func socketPath(root hermit.Root) string { return root.Private("fleet.sock") }

// withShortPath calls use with a name for path that fits a socket's address,
// which holds about 100 bytes.
func withShortPath(path string, use func(string) error) error {
	if len(path) < 100 {
		return use(path)
	}
	temp, err := os.MkdirTemp("/tmp", "hermit")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	link := filepath.Join(temp, "d")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
