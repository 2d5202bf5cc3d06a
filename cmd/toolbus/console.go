package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/api/gateway"
	"github.com/toolbus/toolbus/internal/config/settings"
	"github.com/toolbus/toolbus/schemas"
)

func consoleCommand() *cobra.Command {
	var address string
	role := schemas.RoleApprover
	cmd := asClient(&cobra.Command{
		Use:   "console",
		Short: "Print a one-time link that logs a browser in to the web console",
		Long: `Print a one-time link that logs a browser in to the web console.

The link logs in as the identity in TOOLBUS_URL, or else as "approver" on the daemon
that runs on this machine. It works once, within 15 minutes.`,
		Args: takes(0, 0),
	}, func(c *client, _ []string) error {
		found, token, err := consoleLogin(role)
		if err != nil {
			return err
		}
		if address = cmp.Or(address, found); address == "" {
			return errors.New("TOOLBUS_URL names a daemon elsewhere: give its HTTP address with --url")
		}
		c.resetTimeout()
		link, err := gateway.RequestLink(c.ctx, address, token, os.Getenv("TOOLBUS_TLS_CA"))
		if err != nil {
			return err
		}
		return c.print(link, func() { c.out.Linef("%s", link.URL) })
	})
	cmd.Flags().StringVar(&address, "url", "", "the daemon's HTTP `address`, if it is not on this machine")
	wordFlag(cmd, &role, "as", "the local `identity` to log in as", schemas.RoleApprover, schemas.RoleObserver)
	return cmd
}

// consoleLogin finds the token to log in with, and the console's address. The address is empty if it is not known.
func consoleLogin(role schemas.Role) (address, token string, err error) {
	s, err := settings.Load()
	if err != nil {
		return "", "", err
	}
	servers := os.Getenv("TOOLBUS_URL")
	if servers == "" {
		local, err := bus.ReadLocal(s.DataDir)
		return consoleOf(s, ""), local.Tokens[string(role)], err
	}
	first, _, _ := strings.Cut(servers, ",")
	server, err := url.Parse(first)
	if err == nil {
		token, _ = server.User.Password()
	}
	if token == "" {
		return "", "", errors.New("TOOLBUS_URL has no token: write it as nats://NAME:TOKEN@host:port")
	}
	if role != schemas.RoleApprover {
		return "", "", fmt.Errorf("--as %s and TOOLBUS_URL both say who logs in: leave one out", role)
	}
	return consoleOf(s, server.Host), token, nil
}
