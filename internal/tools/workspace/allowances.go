package workspace

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/sandbox/hidden"
)

// allowances are what the config lets commands and fetches use beyond the defaults.
type allowances struct {
	// writable is resolved once, so that a command cannot widen it by putting a link in a folder's place.
	writable        []string
	privateNetworks []netip.Prefix
	env             []string
}

// newAllowances returns the good entries even when there are bad ones.
func newAllowances(section config.Workspace) (*allowances, error) {
	r := &allowances{env: section.Env}
	var problems []error
	for _, path := range section.Writable {
		if !filepath.IsAbs(path) { // the loader makes it so
			problems = append(problems, fmt.Errorf("writable: %q is not an absolute path", path))
			continue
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
