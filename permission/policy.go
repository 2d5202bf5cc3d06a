package permission

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

const defaultPromptLife = 15 * time.Minute

// Policy is a compiled set of rules. It never changes, so calls share it freely.
type Policy struct {
	deny, ask, allow []*rule
	promptLife       time.Duration
	hash             string
}

// Compile checks a policy and adds the built-in rules. Its error names each bad rule's file, line and fault.
func Compile(source config.Policy) (*Policy, error) {
	if source.Expires < 0 {
		return nil, errors.New("policy.expires must not be negative")
	}
	p := &Policy{promptLife: cmp.Or(time.Duration(source.Expires), defaultPromptLife)}
	var faults []error
	written := slices.Clone(source.Rules)
	taken := map[string]config.Position{}
	for i := range written {
		r := &written[i]
		r.ID = cmp.Or(r.ID, fmt.Sprintf("#%d", i+1))
		if first, ok := taken[r.ID]; ok {
			faults = append(faults, r.At.Errorf("rule %q: the id is already used at %s:%d", r.ID, first.Path, first.Line))
		}
		taken[r.ID] = r.At
	}
	if source.Builtin == nil || *source.Builtin {
		for _, r := range builtinRules() {
			if _, replaced := taken[r.ID]; !replaced {
				written = append(written, r)
			}
		}
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%d\n", p.promptLife)
	for _, r := range written {
		compiled, err := compileRule(r)
		if err != nil {
			faults = append(faults, r.At.Errorf("rule %q: %w", r.ID, err))
			continue
		}
		switch r.Effect {
		case schemas.EffectDeny:
			p.deny = append(p.deny, compiled)
		case schemas.EffectAsk:
			p.ask = append(p.ask, compiled)
		case schemas.EffectAllow:
			p.allow = append(p.allow, compiled)
		}
		fmt.Fprintf(hash, "%q %q %d\n", []string{
			r.ID, string(r.Effect), r.Agent, r.Source, r.Tool, r.Path, r.Domain, r.Command, string(r.Level), r.When, r.Reason,
		}, r.Approvers, int64(r.Expires))
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	p.hash = hex.EncodeToString(hash.Sum(nil)[:16])
	return p, nil
}
