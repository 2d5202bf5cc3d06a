package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/settings"
	"github.com/toolbus/toolbus/internal/view"
	"github.com/toolbus/toolbus/permission"
)

// checked is what check found in order.
type checked struct {
	Files      []string `json:"files"`
	Rules      int      `json:"rules"`
	MCPServers int      `json:"mcp_servers"`
	Sources    int      `json:"sources"`
	Webhooks   int      `json:"webhooks"`
}

func checkCommand() *cobra.Command {
	var p printer
	var workspace string
	paths := []string{}
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Validate the settings and config files, without a daemon",
		Long:  "Validate the TOOLBUS_ variables and the config files, as serve would. With no file given, it checks " + starterPath + " if there is one.",
		RunE: func(_ *cobra.Command, args []string) error {
			if paths = append(paths, args...); len(paths) == 0 {
				if _, err := os.Stat(starterPath); err == nil {
					paths = append(paths, starterPath)
				}
			}
			if _, err := settings.Load(); err != nil {
				return err
			}
			file, err := config.Load(paths, workspace)
			if err != nil {
				return err
			}
			if _, err := permission.Compile(file.Policy); err != nil {
				return err
			}
			found := checked{paths, len(file.Policy.Rules), len(file.MCPServers), len(file.Sources), len(file.Webhooks)}
			return p.print(found, func() { found.show(p) })
		},
	}
	cmd.Flags().StringArrayVar(&paths, "config", paths, "a config `file`; may be repeated")
	cmd.Flags().StringVar(&workspace, "workspace", "", "the `folder` that serve would be given")
	p.addFlag(cmd)
	return cmd
}

func (c checked) show(p printer) {
	if len(c.Files) == 0 {
		p.out.Linef(`The settings are valid. No config file was given: "toolbus init" writes one.`)
		return
	}
	p.out.Linef("The settings and %s are valid: %s, %s, %s, %s.", strings.Join(c.Files, ", "), view.Count(c.Rules, "rule"),
		view.Count(c.MCPServers, "MCP server"), view.Count(c.Sources, "source"), view.Count(c.Webhooks, "webhook"))
}
