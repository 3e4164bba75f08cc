//go:build !unix

package main

func inBackground() bool { return false }
