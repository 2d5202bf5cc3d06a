package main

import (
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/cli/terminal"
	"github.com/toolbus/toolbus/internal/cli/view"
	"github.com/toolbus/toolbus/internal/config/settings"
	"github.com/toolbus/toolbus/internal/storage/backup"
)

func restoreCommand() *cobra.Command {
	var p printer
	var keyOnly bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store from a backup",
		Long: `Fill an empty store from a backup, with the TOOLBUS_ variables that its daemon will have.

Calls that had not ended in the backup end as unknown, since they may have run since.
If the restore is interrupted, daemons refuse the store until it has been run again.`,
		Example: "  TOOLBUS_DATA_DIR=restored toolbus restore monday.zip",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := settings.Load()
			if err != nil {
				return err
			}
			if keyOnly {
				if err := backup.RestoreKey(args[0], s.KeyFile); err != nil {
					return err
				}
				return p.print(map[string]string{"key_file": s.KeyFile}, func() { p.out.Linef("The key is in %s.", s.KeyFile) })
			}
			restored, err := backup.Restore(cmd.Context(), s, args[0], s.Logger(os.Stderr).Level(zerolog.WarnLevel))
			if err != nil {
				return err
			}
			return p.print(restored, func() { showRestored(p.out, restored) })
		},
	}
	p.addFlag(cmd)
	cmd.Flags().BoolVar(&keyOnly, "key-only", false, "write only the key, from which nats-config makes a new cluster's accounts")
	return cmd
}

func showRestored(out *terminal.Screen, restored backup.Restored) {
	var names []string
	for _, id := range restored.Identities {
		names = append(names, id.Name)
	}
	out.Linef("Restored the backup of %s.", restored.Time.Format(time.RFC3339))
	out.Linef("Unfinished batches, whose open calls ended as unknown: %d", restored.Unfinished)
	out.Linef("Identities, with the tokens that they had then: %s", strings.Join(names, ", "))
	out.Linef("Grants that came back: %d", len(restored.Grants))
	if len(restored.Grants) > 0 {
		view.Grants(out, restored.Grants)
	}
	out.Linef("Repeat any revoke, rotate or remove that came after the backup.")
}
