package main

import "github.com/spf13/cobra"

func (a *app) timeoutCommands() []*cobra.Command { return nil }
