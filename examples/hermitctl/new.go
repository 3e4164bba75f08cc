package main

import "github.com/spf13/cobra"

func (a *app) provisionCommands() []*cobra.Command { return nil }
