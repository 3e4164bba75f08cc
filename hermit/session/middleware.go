package session

import "github.com/hermitkit/hermitkit/hermit"

// Middleware wraps a host to add something to its sessions. A session that it
// returns has the method
//
//	Unwrap() hermit.Session
//
// so that [As] finds the abilities of the one inside. That may return nil.
type Middleware func(hermit.Host) hermit.Host

// As finds the outermost session that is a T, looking through wrappers as
// errors.As does.
func As[T any](s hermit.Session) (T, bool) {
	for s != nil {
		if found, ok := s.(T); ok {
			return found, true
		}
		wrapper, ok := s.(interface{ Unwrap() hermit.Session })
		if !ok {
			break
		}
		s = wrapper.Unwrap()
	}
	var none T
	return none, false
}
