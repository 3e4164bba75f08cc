package main

import "github.com/spf13/cobra"

func (a *app) reapCommands() []*cobra.Command { return nil }
