package workspace

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/workspace/hidden"
)

// reach is what config adds to the reach of commands and fetches.
type reach struct {
	// writable is resolved once, so that a command cannot widen it by putting a link in a folder's place.
	writable        []string
	privateNetworks []netip.Prefix
	env             []string
}

// newReach returns the good entries even when there are bad ones.
func newReach(section config.Workspace, dir string) (*reach, error) {
	r := &reach{env: section.Env}
	var problems []error
	for _, path := range section.Writable {
		if inHome, found := strings.CutPrefix(path, "~/"); found {
			home, err := os.UserHomeDir()
			if err != nil {
				problems = append(problems, fmt.Errorf("writable %s: %w", path, err))
				continue
			}
			path = filepath.Join(home, inHome)
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, _ = hidden.Follow(path)
		r.writable = append(r.writable, path)
	}
	for _, network := range section.PrivateNetworks {
		prefix, err := netip.ParsePrefix(network)
		if err != nil {
			problems = append(problems, fmt.Errorf("private_networks: %w", err))
			continue
		}
		r.privateNetworks = append(r.privateNetworks, prefix)
	}
	return r, errors.Join(problems...)
}
