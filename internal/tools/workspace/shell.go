package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"

	"github.com/toolbus/toolbus/internal/sandbox"
	"github.com/toolbus/toolbus/internal/sandbox/hidden"
	"github.com/toolbus/toolbus/internal/sandbox/procgroup"
)

// toolchainVariables say where compilers and their caches are. Those that may hold a password, such as GOPROXY, are
// left for config to name.
var toolchainVariables = []string{
	"GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN", "CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME", "VIRTUAL_ENV",
}

// bashOnly is syntax in which a plain sh finds other commands than bash does, and so than policy did.
var bashOnly = regexp.MustCompile(`\$'|\$\[|&>|\[\[|(?:^|[^$])\(\(`)

// shell starts commands in the workspace, confined if the system can do that.
type shell struct {
	// program is empty if there is no shell, and plain says that it is not bash.
	program string
	plain   bool
	dir     string
	hidden  []string
	scratch []string
	// sandbox describes the sandbox, or noSandbox says why there is none.
	sandbox   string
	noSandbox error
	// ownTemp replaces the system's temp folder when that holds a hidden file, since the sandbox then lets no command
	// create files in it.
	ownTemp string
}

func newShell(dir string, hiddenPaths []string) (*shell, error) {
	s := &shell{dir: dir, hidden: hiddenPaths}
	if bash, err := exec.LookPath("bash"); err == nil {
		s.program = bash
	} else if sh, err := exec.LookPath("sh"); err == nil {
		s.program, s.plain = sh, true
	}
	if s.sandbox, s.noSandbox = sandbox.Probe(); s.noSandbox == nil {
		s.scratch = sandbox.Scratch(dir)
		return s, s.ensureTemp()
	}
	return s, nil
}

func (s *shell) ensureTemp() (err error) {
	temp, _ := hidden.Follow(os.TempDir())
	if _, frozen := hidden.Look(s.hidden).Below(temp); frozen {
		if s.ownTemp, err = os.MkdirTemp(temp, "toolbus-commands-"); err != nil {
			return fmt.Errorf("make a temp folder for commands: %w", err)
		}
	}
	return nil
}

func (s *shell) close() error {
	if s.ownTemp == "" {
		return nil
	}
	return os.RemoveAll(s.ownTemp)
}

// warning is what people should know before they allow a command, if anything.
func (s *shell) warning() string {
	if s.noSandbox != nil {
		return fmt.Sprintf("Commands run with no sandbox, because %v. They can do whatever this user can, which includes reading the approver's token.", s.noSandbox)
	}
	return s.frozenWarning()
}

func (s *shell) frozenWarning() string {
	path, frozen := hidden.Look(s.hidden).Below(s.dir)
	if !frozen || s.noSandbox != nil {
		return ""
	}
	return fmt.Sprintf("To protect %s, the sandbox lets no command create, rename or delete anything directly in the workspace's root, "+
		"or in another folder above that path. Move it out of the workspace to lift this.", path)
}

func (s *shell) start(line string, allowances *allowances, stdout, stderr *os.File) (*procgroup.Group, error) {
	cmd := exec.Command(s.program, "-c", "--", line)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, stdout, stderr
	cmd.Env = append([]string{"TERM=dumb", "GIT_TERMINAL_PROMPT=0"}, procgroup.Env(slices.Concat(toolchainVariables, allowances.env)...)...)
	if s.ownTemp != "" {
		cmd.Env = append(cmd.Env, "TMPDIR="+s.ownTemp)
	}
	if s.noSandbox == nil {
		// The rules are built for each command, because they list the current entries of each folder that holds a
		// hidden file.
		release, err := sandbox.Confine(cmd, sandbox.Rules{
			Writable: slices.Concat([]string{s.dir}, s.scratch, allowances.writable), Hidden: hidden.Look(s.hidden),
		})
		if err != nil {
			return nil, err
		}
		defer release()
	}
	return procgroup.Start(cmd)
}
