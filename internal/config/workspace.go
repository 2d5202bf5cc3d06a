package config

// Workspace widens what the workspace tools may reach.
type Workspace struct {
	// Writable are folders that commands may write to, beside the workspace and the temp and cache folders.
	Writable []string `yaml:"writable"`
	// PrivateNetworks are the private or link-local address ranges that fetch_url may dial, in CIDR form.
	PrivateNetworks []string `yaml:"private_networks"`
	// Env names the variables that commands get, beside the minimal ones.
	Env []string `yaml:"env"`
}
