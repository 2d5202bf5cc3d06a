package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/config/settings"
	"github.com/toolbus/toolbus/internal/notify/webhook"
	"github.com/toolbus/toolbus/internal/tools/mount"
	"github.com/toolbus/toolbus/permission"
)

// checked is the report of a check that found no fault.
type checked struct {
	Files      []string `json:"files"`
	Rules      int      `json:"rules"`
	MCPServers int      `json:"mcp_servers"`
	Sources    int      `json:"sources"`
	Webhooks   int      `json:"webhooks"`
	// Notices name the entries in the files that have no effect. For a server that was started, they are in Mounts.
	Notices []string `json:"notices,omitempty"`
	// Mounts are what the MCP servers offered when they were started.
	Mounts []mount.Report `json:"mounts,omitempty"`
}

func checkCommand() *cobra.Command {
	var p printer
	var workspace string
	var noConnect bool
	paths := []string{}
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Validate the settings and config files, without a daemon",
		Long: "Validate the TOOLBUS_ variables and the config files, as serve would. With no file given, it checks " + starterPath + " if there is one." +
			"\nIt also starts each MCP server, and fails if one offers no tools, or two sources have a tool of one name.",
		RunE: func(cmd *cobra.Command, args []string) error {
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
			if _, err := webhook.Compile(file.Webhooks); err != nil {
				return err
			}
			found := checked{paths, len(file.Policy.Rules), len(file.MCPServers), len(file.Sources), len(file.Webhooks), file.Notices, nil}
			if noConnect {
				found.Notices = append(found.Notices, entryNotices(file.MCPServers)...)
			} else {
				found.Mounts = mount.Check(cmd.Context(), file.MCPServers, zerolog.Nop())
			}
			return cmp.Or(p.print(found, func() { found.show(p) }), judgeMounts(found.Mounts, workspace != ""))
		},
	}
	cmd.Flags().StringArrayVar(&paths, "config", paths, "a config `file`; may be repeated")
	cmd.Flags().StringVar(&workspace, "workspace", "", "the `folder` that serve would be given")
	cmd.Flags().BoolVar(&noConnect, "no-connect", false, "do not start or reach the MCP servers")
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
	for _, notice := range c.Notices {
		p.out.Block(2, notice, nil)
	}
	showMounts(p, c.Mounts)
}
