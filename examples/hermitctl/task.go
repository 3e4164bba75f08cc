package main

import "github.com/spf13/cobra"

func (a *app) taskCommands() []*cobra.Command { return nil }
