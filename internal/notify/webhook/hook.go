// Package webhook sends stored events to HTTP receivers: signed, in order, at least once, and from one daemon at a time.
package webhook

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

// minKeyBytes is the least that Standard Webhooks allows.
const minKeyBytes = 24

var (
	legalID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	// defaultEvents is chosen by hand, because a new type of event must not surprise a receiver that named none.
	defaultEvents = schemas.EventNames([]schemas.EventType{
		schemas.EventPermissionRequested, schemas.EventPermissionDecided, schemas.EventBatchCompleted, schemas.EventJobCompleted,
	})
	knownEvents = schemas.EventNames(schemas.EventTypes(schemas.DeliveryStored))
)

// Hook is a webhook that has been checked.
type Hook struct {
	id    string
	url   string
	key   []byte
	types []schemas.EventType
}

// Compile checks the config's webhooks. Its errors name the place of each fault, and never show a secret.
func Compile(entries []config.Webhook) ([]Hook, error) {
	var hooks []Hook
	var faults []error
	for _, entry := range entries {
		if !legalID.MatchString(entry.ID) {
			faults = append(faults, entry.At.Errorf("the webhook needs an id that matches %s, got %.80q", legalID, entry.ID))
		}
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(entry.Secret), "whsec_"))
		if err != nil || len(key) < minKeyBytes {
			faults = append(faults, entry.At.Errorf(
				`the webhook needs a secret of at least %d random bytes in base64, such as "openssl rand -base64 32" prints`, minKeyBytes))
		}
		hook, events := Hook{id: entry.ID, url: entry.URL, key: key}, entry.Events
		if len(events) == 0 {
			events = defaultEvents
		}
		for _, event := range events {
			if !slices.Contains(knownEvents, event) {
				faults = append(faults, entry.At.Errorf("the webhook cannot send %.60q: use %s", event, strings.Join(knownEvents, ", ")))
			}
			hook.types = append(hook.types, schemas.EventTypeNamed(event))
		}
		hooks = append(hooks, hook)
	}
	return hooks, errors.Join(faults...)
}
