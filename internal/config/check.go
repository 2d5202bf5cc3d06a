package config

import (
	"errors"
	"net/url"
)

// check finds the faults that span entries or files. The packages that use rules and overrides check what they mean.
func (f File) check() error {
	var faults []error
	for _, rule := range f.Policy.Rules {
		if rule.Effect == "" {
			faults = append(faults, rule.At.Errorf("the rule needs an effect: allow, ask or deny"))
		}
	}
	sources := map[string]Position{}
	for _, source := range f.Sources {
		if !legalSourceID.MatchString(source.ID) {
			faults = append(faults, source.At.Errorf("the source needs an id that matches %s, got %.60q", legalSourceID, source.ID))
		}
		faults = append(faults, claimID(sources, "source", source.ID, source.At))
	}
	hooks := map[string]Position{}
	for _, hook := range f.Webhooks {
		if !isWebURL(hook.URL) {
			faults = append(faults, hook.At.Errorf("the webhook needs a url that starts with http:// or https://"))
		}
		faults = append(faults, claimID(hooks, "webhook", hook.ID, hook.At))
	}
	return errors.Join(faults...)
}

func claimID(taken map[string]Position, noun, id string, at Position) error {
	if first, ok := taken[id]; ok && id != "" {
		return at.Errorf("the %s %q is already given at %s:%d", noun, id, first.Path, first.Line)
	}
	taken[id] = at
	return nil
}

func isWebURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
