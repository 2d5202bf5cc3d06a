package daemon

import (
	"context"
	"reflect"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/permission"
)

// checked adds the compiled policy to a config that has loaded.
func checked(file config.File, err error) (config.File, *permission.Policy, error) {
	if err != nil {
		return file, nil, err
	}
	policy, err := permission.Compile(file.Policy)
	return file, policy, err
}

// watchConfig applies each change of the config files. A bad one changes nothing.
func (d *Daemon) watchConfig(ctx context.Context, current config.File) {
	if len(d.options.ConfigPaths) == 0 {
		return
	}
	config.Watch(ctx, d.options.ConfigPaths, d.options.Workspace, func(file config.File, err error) {
		file, policy, err := checked(file, err)
		switch {
		case err != nil:
			d.log.Error().Err(err).Msg("the config was refused, and the old one stays")
		case !reflect.DeepEqual(file, current):
			current = file
			d.permission.SetPolicy(policy)
			d.catalog.Reconfigure(file)
			d.sources.reconfigure(file)
			d.log.Info().Str("policy", d.permission.PolicyHash()).Msg("config reloaded")
		}
	})
}
