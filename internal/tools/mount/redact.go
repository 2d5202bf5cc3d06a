package mount

import (
	"net/url"
	"strings"

	"github.com/toolbus/toolbus/internal/config"
)

// shortestSecret keeps short values such as "1" and "debug" from being redacted, which would make the message
// unreadable.
const shortestSecret = 8

// redact takes what may be a key out of a server's failure, which every agent may read.
func redact(server config.MCPServer, message string) string {
	var secrets []string
	for _, value := range server.Env {
		secrets = append(secrets, value)
	}
	for _, value := range server.Headers {
		_, token, _ := strings.Cut(value, " ")
		secrets = append(secrets, value, token)
	}
	if address, err := url.Parse(server.URL); err == nil {
		password, _ := address.User.Password()
		secrets = append(secrets, password, address.RawQuery, address.Path)
		for _, values := range address.Query() {
			secrets = append(secrets, values...)
		}
	}
	for _, argument := range server.Args {
		if address, err := url.Parse(argument); err == nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password)
		}
	}
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			message = strings.ReplaceAll(message, secret, "[hidden]")
		}
	}
	return message
}
