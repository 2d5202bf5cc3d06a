package config

// Webhook is a receiver of events over HTTP.
type Webhook struct {
	At Position `yaml:"-"`
	// ID names the webhook's durable cursor, so that its URL can change.
	ID  string `yaml:"id"`
	URL string `yaml:"url"`
	// Secret is a Standard Webhooks signing secret.
	Secret string `yaml:"secret"`
	// Events are short types, such as "permission.requested".
	Events []string `yaml:"events"`
}
