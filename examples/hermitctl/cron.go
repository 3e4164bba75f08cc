package main

import "github.com/spf13/cobra"

func (a *app) cronCommands() []*cobra.Command { return nil }
