package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// ServerTLS is for the embedded NATS server and for HTTP. It is nil if there is no certificate.
func (s Settings) ServerTLS() (*tls.Config, error) {
	if s.ServerCert == "" {
		return nil, nil
	}
	pair, err := loadPair("TOOLBUS_SERVER_CERT", s.ServerCert, "TOOLBUS_SERVER_KEY", s.ServerKey)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// NATSTLS is for connections to an outside server. It is nil if the system's defaults will do.
func (s Settings) NATSTLS() (*tls.Config, error) {
	if s.NATSCA == "" && s.NATSCert == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.NATSCA != "" {
		authorities, err := ReadFile("TOOLBUS_NATS_CA", s.NATSCA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("TOOLBUS_NATS_CA names a file with no PEM certificate")
		}
	}
	if s.NATSCert != "" {
		pair, err := loadPair("TOOLBUS_NATS_CERT", s.NATSCert, "TOOLBUS_NATS_KEY", s.NATSKey)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func loadPair(certVariable, certPath, keyVariable, keyPath string) (tls.Certificate, error) {
	cert, err := ReadFile(certVariable, certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadFile(keyVariable, keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s: %w", certVariable, keyVariable, err)
	}
	return pair, nil
}

// ReadFile reads the file that a variable names. Its error leaves the path out, which may be the secret itself, pasted
// by mistake.
func ReadFile(variable, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file that %s names: %w", variable, errors.Unwrap(err))
	}
	return data, nil
}
