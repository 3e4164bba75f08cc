package acp

import (
	"cmp"
	"context"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

var _ hermit.Carrier = (*Host)(nil)

// Storage implements [hermit.Carrier]. The protocol does not say where a program
// keeps its conversations, so for a host that is not from a preset this, Pack and
// Unpack give errors.ErrUnsupported.
func (h *Host) Storage(env []string) (hermit.Storage, error) {
	if h.preset.carrier == nil {
		return hermit.Storage{}, h.cannotCarry()
	}
	return h.preset.carrier(h).Storage(hermit.ChildEnv(h.Env, env...))
}

// Pack implements [hermit.Carrier].
func (h *Host) Pack(ctx context.Context, c hermit.Cargo) (files []hermit.Parcel, found []string, err error) {
	if h.preset.carrier == nil {
		return nil, nil, h.cannotCarry()
	}
	return h.preset.carrier(h).Pack(ctx, c)
}

// Unpack implements [hermit.Carrier].
func (h *Host) Unpack(ctx context.Context, c hermit.Cargo, files []hermit.Parcel) (hermit.Delivery, error) {
	if h.preset.carrier == nil {
		return hermit.Delivery{}, h.cannotCarry()
	}
	return h.preset.carrier(h).Unpack(ctx, c, files)
}

func (h *Host) cannotCarry() error {
	return internal.Unsupported("it is not known where " + h.cli().Title + " keeps its conversations")
}

func userHome(env []string) string {
	return cmp.Or(hermit.Getenv(env, "HOME"), hermit.Getenv(env, "USERPROFILE"))
}
