package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/tools/mount"
	"github.com/toolbus/toolbus/internal/tools/workspace"
)

func showMounts(p printer, reports []mount.Report) {
	for _, report := range reports {
		p.out.Linef("  %s: %s", report.Name, view.Count(len(report.Tools), "tool"))
		if len(report.Withheld) > 0 {
			p.out.Block(4, "not offered: "+strings.Join(report.Withheld, ", "), nil)
		}
		for _, notice := range report.Notices {
			p.out.Block(4, notice, nil)
		}
	}
}

// entryNotices lists the notices about the servers' config entries, which are known without starting the servers.
func entryNotices(servers []config.MCPServer) (notices []string) {
	for _, server := range servers {
		for _, notice := range append([]string{server.Problem}, server.Notices...) {
			if notice != "" && !server.Disabled {
				notices = append(notices, server.Name+": "+notice)
			}
		}
	}
	return notices
}

func judgeMounts(reports []mount.Report, withWorkspace bool) error {
	var failures []error
	for _, report := range reports {
		if report.Failure != "" {
			failures = append(failures, fmt.Errorf("the MCP server %q failed: %s", report.Name, report.Failure))
		}
	}
	if withWorkspace {
		reports = slices.Concat([]mount.Report{{Name: "workspace", Tools: workspace.ToolNames()}}, reports)
	}
	return errors.Join(append(failures, mount.Collisions(reports))...)
}
