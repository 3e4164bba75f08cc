// Package pane runs a command in a terminal multiplexer, where it outlives the
// program that started it and a person can look in.
//
// A command's arguments and environment are data: no shell expands them, and the
// environment never shows in a process list.
package pane

import (
	"context"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Multiplexer holds terminals. Its methods take the ID of a Pane.
type Multiplexer interface {
	// Open runs l in a new window of the session, which it makes if need be.
	// The pane stays, with its last screen, when the command ends.
	Open(ctx context.Context, session, window string, l hermit.Launch) (Pane, error)
	// Panes lists the panes of a session, or with "" of all. A session that
	// does not exist has none.
	Panes(ctx context.Context, session string) ([]Pane, error)
	// Screen returns the text that a pane shows.
	Screen(ctx context.Context, id string) (string, error)
	// Press types keys.
	Press(ctx context.Context, id string, keys ...Key) error
	// Paste enters text as one bracketed paste. It does not press Enter.
	Paste(ctx context.Context, id, text string) error
	// Close removes a pane and hangs up on its command. A pane that is already
	// gone is no error.
	Close(ctx context.Context, id string) error
}

// A Pane is one terminal, as it was when listed.
type Pane struct {
	// ID is unique for as long as the multiplexer's server runs, and no longer.
	ID      string
	Session string
	Window  string
	// PID is the process that the pane ran, or 0 if the multiplexer does not say.
	PID int
	// Dead says that the process has ended.
	Dead bool
}

// A Key is a key that types no text.
type Key string

// The keys.
const (
	Enter  Key = "Enter"
	Escape Key = "Escape"
	Up     Key = "Up"
	Down   Key = "Down"
)
