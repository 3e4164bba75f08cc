// Package internal holds what the packages under hermit share and do not promise.
package internal
