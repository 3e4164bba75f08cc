package main

import "github.com/spf13/cobra"

func (a *app) chromeCommands() []*cobra.Command { return nil }
