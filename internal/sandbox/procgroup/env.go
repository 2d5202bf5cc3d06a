package procgroup

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// basics are the variables that programs need in order to start, and that hold no secrets.
var basics = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR",
	"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

var windowsBasics = []string{
	"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
	"HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMFILES", "PROCESSOR_ARCHITECTURE",
}

// Env is a minimal environment for a child: the basics, and the named variables, as this process has them. It never
// holds a TOOLBUS_ variable, even by name, and is never nil, which exec would take to mean everything.
func Env(names ...string) []string {
	names = slices.Concat(basics, names)
	if runtime.GOOS == "windows" {
		names = append(names, windowsBasics...)
	}
	slices.Sort(names)
	env := []string{}
	for _, name := range slices.Compact(names) {
		if value, set := os.LookupEnv(name); set && !strings.HasPrefix(strings.ToUpper(name), "TOOLBUS_") {
			env = append(env, name+"="+value)
		}
	}
	return env
}
