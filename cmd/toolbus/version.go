package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	var p printer
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			build := map[string]string{"version": version, "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH}
			return p.print(build, func() { p.out.Linef("toolbus %s", version) })
		},
	}
	p.addFlag(cmd)
	return cmd
}

// builtVersion falls back on the tag or commit that go build and go install record.
func builtVersion(stamped string) string {
	if info, ok := debug.ReadBuildInfo(); ok && stamped == "dev" && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return stamped
}
