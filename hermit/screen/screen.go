// Package screen is where something that can be watched and operated from afar,
// such as an agent's browser, meets the page that shows it.
package screen

import (
	"context"
	"errors"
)

// ErrOff means that there is nothing to watch until it is started.
var ErrOff = errors.New("the browser is not running")

// A Screen can be shown to a person.
type Screen interface {
	// Watch serves a viewer, and returns nil once ctx is done. It does no work
	// after that.
	Watch(ctx context.Context, v Viewer) error
}

// A Viewer is one person who looks.
type Viewer struct {
	// Start asks that the screen be started if it is off.
	Start bool
	// Show is given each change. Those that come while it runs are merged. Its
	// error ends the watch.
	Show func(Frame) error
	// Inputs are carried out in order.
	Inputs <-chan Input
}

// A Frame is what a screen shows.
type Frame struct {
	// JPEG is nil if the picture has not changed. Width and Height are its size in
	// the units of an Input.
	JPEG   []byte  `json:"jpeg,omitempty"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	Tabs   []Tab   `json:"tabs"`
	// Dialog, if set, keeps the page from going on until Accept or Dismiss.
	Dialog *Dialog `json:"dialog,omitempty"`
	// Trouble says why an input had no effect. It is given once.
	Trouble string `json:"trouble,omitempty"`
}

// A Tab is an open page.
type Tab struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	URL   string `json:"url"`
	Shown bool   `json:"shown"`
}

// A Dialog is a page's alert or question.
type Dialog struct {
	Message string `json:"message"`
	// Prompt says that it takes text, of which Default is the offer.
	Prompt  bool   `json:"prompt"`
	Default string `json:"default"`
	// Unseen stands for one that opened before the viewer came, of which nothing is
	// known but that the page is silent. It can only be dismissed.
	Unseen bool `json:"unseen,omitempty"`
}

// An Input is one thing that a viewer does. Its kind says which fields count.
type Input struct {
	Kind Kind    `json:"kind"`
	X    float64 `json:"x,omitempty"`
	Y    float64 `json:"y,omitempty"`
	DX   float64 `json:"dx,omitempty"`
	DY   float64 `json:"dy,omitempty"`
	// Clicks counts the presses in quick succession, this one included.
	Clicks int    `json:"clicks,omitempty"`
	Text   string `json:"text,omitempty"`
}

// Kind says what an Input does.
type Kind string

// The kinds of Input.
const (
	Move    Kind = "move"    // the mouse goes to X, Y
	Down    Kind = "down"    // its button is pressed there
	Up      Kind = "up"      // and released
	Scroll  Kind = "scroll"  // what is at X, Y scrolls by DX, DY
	Type    Kind = "type"    // Text is typed
	Key     Kind = "key"     // the key that Text names is pressed, such as Enter or Control+a
	Open    Kind = "open"    // the tab goes to the web address Text
	Back    Kind = "back"    // to the page before
	Forward Kind = "forward" // to the page after
	Reload  Kind = "reload"  // the page is loaded again
	Switch  Kind = "switch"  // the tab with the ID Text is shown
	Fit     Kind = "fit"     // pages are laid out X wide and Y high while this viewer looks; zero undoes that
	Accept  Kind = "accept"  // the dialog is given OK, and Text
	Dismiss Kind = "dismiss" // the dialog is cancelled
)
