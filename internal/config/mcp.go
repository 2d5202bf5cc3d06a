package config

// MCPServer is a server to mount, with its variables expanded.
type MCPServer struct {
	At   Position `yaml:"-"`
	Name string   `yaml:"-"`
	// Type is "stdio", "http" or "sse". With none, Command means stdio, and URL tries http and then sse.
	Type     string            `yaml:"type"`
	Command  string            `yaml:"command"`
	Args     []string          `yaml:"args"`
	Env      map[string]string `yaml:"env"`
	Cwd      string            `yaml:"cwd"`
	URL      string            `yaml:"url"`
	Headers  map[string]string `yaml:"headers"`
	Disabled bool              `yaml:"disabled"`
	// Prefix starts each tool's name, in place of "<server>__".
	Prefix *string `yaml:"prefix"`
	// Parallel lets a stdio server take several calls that are not read-only at once.
	Parallel bool `yaml:"parallel"`
	// Timeout of zero means none.
	Timeout      *Duration           `yaml:"timeout"`
	ToolTimeouts map[string]Duration `yaml:"tool_timeouts"`
	// Extensions are the keys of a batch's extensions that the server gets.
	Extensions []string `yaml:"extensions"`
	// Problem, if set, is why this server cannot be started, such as a variable that is not set. The others still can.
	Problem string `yaml:"-"`
}
