package permission

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

// templateWords mark a file that shows the form of a secret one, and is meant to be read.
var templateWords = []string{"example", "sample", "template", "dist"}

// secretFiles usually hold secrets, and so do the backups that people and editors leave beside them. Each pattern has
// some plain text before its first brace, since trying the alternatives on every name would slow a search down.
var secretFiles = []string{
	".env{,rc,~,[-_]*}", ".env." + anyNameBut(templateWords), "*.env{,.bak,.old,.local,~}", ".dev.vars",
	"*.pem{,.bak,.old,~}", "*.key{,.bak,.old,~,store}", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.kdbx", "*.creds",
	"id_{rsa,dsa,ecdsa,ed25519}{," + anyNameBut([]string{".pub"}) + "}",
	"*credentials.{json,toml,yaml,yml,tfrc.json}{,.*,~}", "secrets.{json,toml,yaml,yml}", "client_secret*.json", "service{-,_,}{a,A}ccount*.json",
	"*.tfstate{,.*}", "*.tfvars{,.json}", ".terraformrc", ".vault-token",
	".ssh", ".gnupg", ".aws", ".azure", ".kube", "*kubeconfig", ".docker{cfg,/config.json}", ".config/{gcloud,gh}", ".s3cfg", ".boto",
	"*netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials", ".*_history",
}

// hookFiles name programs that git, a shell, an editor or another agent runs later, outside any sandbox and unasked.
var hookFiles = []string{
	".git{,config,hooks}", ".hg{,rc}", ".husky",
	".{bashrc,bash_profile,profile,zshrc,zshenv,zprofile}",
	".mcp.json", ".vscode/{tasks,settings,mcp}.json", ".cursor/{mcp,hooks}.json", ".{claude,gemini}/settings*.json", ".codex/config.toml",
}

// builtinRules allow reading in the workspace, but for the files that usually hold secrets. They also keep a broad rule
// or grant for writing from reaching the files that start programs.
func builtinRules() []config.Rule {
	const source = "workspace"
	rules := []config.Rule{{ID: "builtin-read", Effect: schemas.EffectAllow, Source: source, Path: "**", Level: schemas.LevelRead}}
	for _, name := range secretFiles {
		rules = append(rules, config.Rule{
			ID: "builtin-secrets", Effect: schemas.EffectAsk, Source: source, Path: "**/" + name, Reason: "such a file often holds secrets",
		})
	}
	for _, name := range hookFiles {
		rules = append(rules, config.Rule{
			ID: "builtin-hooks", Effect: schemas.EffectAsk, Source: source, Path: "**/" + name, Level: schemas.LevelWrite,
			Reason: "such a file can make another program run commands later",
		})
	}
	return rules
}

// anyNameBut makes a glob that matches any text of one character or more, except the given ASCII words. Globs have no
// negation, so it lists each position at which a name can first differ from the words.
func anyNameBut(words []string) string {
	next := map[string]string{}
	for _, word := range words {
		for i := range len(word) {
			if !strings.Contains(next[word[:i]], word[i:i+1]) {
				next[word[:i]] += word[i : i+1]
			}
		}
	}
	var choices []string
	for _, start := range slices.Sorted(maps.Keys(next)) {
		choices = append(choices, start+"[!"+next[start]+"]*")
		if start != "" {
			choices = append(choices, start)
		}
	}
	for _, word := range words {
		choices = append(choices, word+"?*")
	}
	return "{" + strings.Join(choices, ",") + "}"
}
