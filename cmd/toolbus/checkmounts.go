package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolbus/toolbus/internal/mount"
	"github.com/toolbus/toolbus/internal/view"
	"github.com/toolbus/toolbus/internal/workspace"
)

func showMounts(p printer, reports []mount.Report) {
	for _, report := range reports {
		p.out.Linef("  %s: %s", report.Name, view.Count(len(report.Tools), "tool"))
		for _, notice := range report.Notices {
			p.out.Block(4, notice, nil)
		}
	}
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
