// Package hermittest helps to test programs built on hermitkit, and hosts and
// channels of one's own: it has a scripted host and channel, a conformance
// suite for each interface, and scratch homes for real programs.
package hermittest
