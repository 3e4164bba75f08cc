package internal

import "errors"

// An Unsupported is errors.ErrUnsupported in its own words.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }
func (Unsupported) Unwrap() error   { return errors.ErrUnsupported }
