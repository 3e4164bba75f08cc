package hermit

import (
	"errors"
	"fmt"
	"slices"
)

// A Feature is a field of [Spec] that not every host can honour.
type Feature string

// The features, by the names of their fields.
const (
	FeatureInstructions Feature = "Instructions"
	FeatureMCP          Feature = "MCP"
	FeatureEffort       Feature = "Effort"
	FeatureFolders      Feature = "Folders"
	FeatureFork         Feature = "Fork"
)

// Effort says how hard the model thinks.
type Effort string

// The efforts that every host with [FeatureEffort] takes. A host may take further
// names that its CLI knows.
const (
	LowEffort    Effort = "low"
	MediumEffort Effort = "medium"
	HighEffort   Effort = "high"
)

// A Checker is a Host that can say what it would refuse.
type Checker interface {
	// Check wraps errors.ErrUnsupported if Open would, because of a feature or
	// the role. It starts nothing, and needs no Spec.Dir.
	Check(spec Spec) error
}

// Check reports whether h can honour spec. If not, the error wraps
// errors.ErrUnsupported and names the reason. A host in which [HostAs] finds no
// [Checker] is taken to honour no [Feature].
func Check(h Host, spec Spec) error {
	if checker, ok := HostAs[Checker](h); ok {
		return checker.Check(spec)
	}
	return spec.Only()
}

// HostAs finds the outermost host that is a T, such as a [History]. It looks
// through each wrapper that has the method
//
//	Unwrap() hermit.Host
func HostAs[T any](h Host) (T, bool) {
	found, ok := h.(T)
	if wrapper, wraps := h.(interface{ Unwrap() Host }); wraps && !ok {
		return HostAs[T](wrapper.Unwrap())
	}
	return found, ok
}

// Only wraps errors.ErrUnsupported if s sets a feature other than those given.
// A host calls it in Check and in Open, so that it refuses later features too.
func (s Spec) Only(honoured ...Feature) error {
	for _, o := range []struct {
		feature Feature
		set     bool
	}{
		{FeatureInstructions, s.Instructions != ""},
		{FeatureMCP, len(s.MCP) > 0},
		{FeatureEffort, s.Effort != ""},
		{FeatureFolders, len(s.Folders) > 0},
		{FeatureFork, s.Fork},
	} {
		if o.set && !slices.Contains(honoured, o.feature) {
			return fmt.Errorf("this host cannot honour Spec.%s: %w", o.feature, errors.ErrUnsupported)
		}
	}
	return nil
}
