// Command toolbus is the daemon that runs an AI agent's tool calls, and its command line.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// version is stamped in by the release build.
var version = "dev"

// commands makes the subcommands, a line for each.
var commands = []func() *cobra.Command{
	mcpCommand,
	natsConfigCommand,
	versionCommand,
	workerCommand,
}

func main() {
	root := &cobra.Command{
		Use:           "toolbus",
		Short:         "Run an AI agent's tool calls, with approvals and results that outlive crashes",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "toolbus:", err)
		os.Exit(1)
	}
}
