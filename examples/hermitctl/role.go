package main

import "github.com/spf13/cobra"

func (a *app) roleCommands() []*cobra.Command { return nil }
