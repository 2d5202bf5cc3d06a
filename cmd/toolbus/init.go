package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/config/starter"
)

const starterPath = "toolbus.yaml"

func initCommand() *cobra.Command {
	var p printer
	cmd := &cobra.Command{
		Use:   "init [FILE|-]",
		Short: "Write a commented starter config, by default " + starterPath,
		Args:  takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := append(args, starterPath)[0]
			if path == "-" {
				return p.print(map[string]string{"config": starter.Config}, func() { fmt.Fprint(cmd.OutOrStdout(), starter.Config) })
			}
			if err := starter.Write(path); err != nil {
				return err
			}
			return p.print(map[string]string{"path": path}, func() {
				p.out.Linef("Wrote %s. Start with: toolbus serve --config %s", path, path)
				p.out.Linef("For file and command tools, add --workspace with a folder that does not hold this file.")
			})
		},
	}
	p.addFlag(cmd)
	return cmd
}
