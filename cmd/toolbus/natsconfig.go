package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/internal/config/settings"
	"github.com/toolbus/toolbus/internal/storage/broker"
)

func natsConfigCommand() *cobra.Command {
	var out, tokenOf string
	var asJSON bool
	command := &cobra.Command{
		Use:   "nats-config",
		Short: "Print the accounts for an outside NATS server",
		Long: `Print the accounts block that keeps identities apart on an outside NATS server.

At first use this makes the key (TOOLBUS_KEY_FILE), which every daemon needs, and
prints the default identities. Later, run it with the daemons' TOOLBUS_NATS_URL, so
that it prints the identities as they then are, and reload every server twice.`,
		Example: "  toolbus nats-config --out accounts.conf\n  toolbus nats-config --token worker",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := settings.Load()
			if err != nil {
				return err
			}
			accounts, err := broker.ReadAccounts(cmd.Context(), s)
			if err != nil {
				return err
			}
			if !accounts.FromStore {
				if old, _ := os.ReadFile(out); tokenOf == "" && !broker.ForNewStore(string(old)) {
					return fmt.Errorf("replacing %s with a new store's accounts would bring back every default token that was rotated "+
						"or removed: set TOOLBUS_NATS_URL to read the identities, or delete the file if the store is new", out)
				}
				cmd.PrintErrf("This is for a new store with the key in %s. Once identities have changed, set TOOLBUS_NATS_URL.\n", s.KeyFile)
			}
			text, field := accounts.Config, "config"
			if tokenOf != "" {
				token, known := accounts.Tokens[tokenOf]
				if !known {
					return fmt.Errorf("%q is not a default identity: other tokens are shown only when added or rotated", tokenOf)
				}
				text, field = token, "token"
			}
			if asJSON {
				encoded, _ := json.Marshal(map[string]string{field: text}) // strings always encode
				text = string(encoded)
			}
			if out != "" {
				return broker.ReplaceFile(out, []byte(text+"\n"), 0o600)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
			return err
		},
	}
	command.Flags().StringVar(&out, "out", "", "replace this `file`, whole or not at all, instead of printing")
	command.Flags().StringVar(&tokenOf, "token", "", "print the token of the default identity of this `name` instead")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
