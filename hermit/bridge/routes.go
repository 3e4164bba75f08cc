package bridge

import (
	"context"
	"errors"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit"
)

// localChannel is the Chat.Channel of terminals, which hang up.
const localChannel = "local"

// routes says where replies go: by the Bridge's funcs, or their defaults.
type routes struct{ b *Bridge }

func (r routes) home() (hermit.Chat, bool) {
	switch {
	case r.b.Home != nil:
		return r.b.Home()
	case len(r.b.Allow) > 0:
		return hermit.Chat{ID: r.b.Allow[0]}, true
	}
	return hermit.Chat{}, false
}

func (r routes) channel(chat hermit.Chat) hermit.Channel {
	if r.b.Route != nil {
		return r.b.Route(chat)
	}
	return r.b.Channel
}

func (r routes) relocate(ctx context.Context, chat hermit.Chat, cause error) (hermit.Chat, error) {
	if r.b.Relocate != nil {
		to, err := r.b.Relocate(ctx, chat, cause)
		if err == nil && to == (hermit.Chat{}) {
			err = fmt.Errorf("%w: %w", cause, hermit.ErrUndeliverable)
		}
		return to, err
	}
	if move, ok := errors.AsType[*hermit.MovedError](cause); ok {
		chat.ID = move.To
	} else {
		chat.Topic = ""
	}
	return chat, nil
}
