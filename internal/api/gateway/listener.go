package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/toolbus/toolbus/internal/config/settings"
)

// windowsAddressInUse is WSAEADDRINUSE, which syscall.EADDRINUSE does not match.
const windowsAddressInUse = syscall.Errno(10048)

func bind(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddressInUse) {
		_, port, _ := net.SplitHostPort(address)
		return nil, fmt.Errorf("port %s is in use: set TOOLBUS_HTTP_LISTEN to another address (port 0 picks a free one)", port)
	}
	if err != nil {
		return nil, fmt.Errorf("TOOLBUS_HTTP_LISTEN: %w", err)
	}
	return listener, nil
}

// loadTLS returns nil when the gateway is to speak plain HTTP.
func loadTLS(s settings.Settings) (*tls.Config, error) {
	if s.ServerCert == "" && s.ServerKey == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.ServerCert, s.ServerKey)
	if err != nil {
		return nil, fmt.Errorf("TOOLBUS_SERVER_CERT and TOOLBUS_SERVER_KEY: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// baseURL keeps the host as it was configured, since a certificate names it, and takes the port that was bound.
func baseURL(configured string, bound net.Addr, secure bool) string {
	host, _, _ := net.SplitHostPort(configured)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	_, port, _ := net.SplitHostPort(bound.String())
	if secure {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
