package main

import "github.com/spf13/cobra"

func (a *app) sleepCommands() []*cobra.Command { return nil }
