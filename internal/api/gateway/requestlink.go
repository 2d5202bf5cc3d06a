package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// RequestLink asks the gateway at a base URL for a login link. A caFile replaces the system's trusted certificates.
func RequestLink(ctx context.Context, base, token, caFile string) (Link, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(base, "/")+"/v1/login-link", nil)
	if err != nil || request.URL.Host == "" {
		return Link{}, fmt.Errorf("%q is not an address such as https://host:7420", base)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	transport, err := transportWithCA(caFile)
	if err != nil {
		return Link{}, err
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return Link{}, explainUnreachable(base, err)
	}
	defer response.Body.Close()
	var reply struct {
		Link
		schemas.Rejection
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxLoginBytes))
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return Link{}, fmt.Errorf("%s refused the token: check TOOLBUS_URL, or TOOLBUS_DATA_DIR if that is not set", base)
	case err != nil || wire.Unmarshal(body, &reply) != nil || reply.URL == "" && reply.Error.Code == "":
		return Link{}, fmt.Errorf("%s is not a toolbus daemon: it answered %s", base, response.Status)
	case reply.URL == "":
		return Link{}, &reply.Error
	default:
		return reply.Link, nil
	}
}

func transportWithCA(caFile string) (*http.Transport, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if caFile == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(caFile)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(certificates) {
		return nil, errors.New("TOOLBUS_TLS_CA must be the path of a file of PEM certificates")
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport, nil
}

func explainUnreachable(base string, err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return fmt.Errorf(`%w at %s (%w): start one with "toolbus serve"`, bus.ErrNoDaemon, base, network.Err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: set TOOLBUS_TLS_CA to the certificate that signed the server's", err)
	}
	return err
}
