package daemontest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// Ports come from below the range that systems hand out by themselves, so that none is taken while its server restarts.
const (
	firstPort = 20000
	portCount = 10000
)

// FreeAddress is a loopback host:port that no other test, in any process, gets before this one ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	locks := filepath.Join(os.TempDir(), fmt.Sprintf("toolbus-test-ports-%d", os.Getuid()))
	if err := os.MkdirAll(locks, 0o700); err != nil {
		t.Fatal(err)
	}
	for range 100 {
		port := fmt.Sprint(firstPort + rand.N(portCount))
		lock := flock.New(filepath.Join(locks, port))
		if locked, _ := lock.TryLock(); !locked {
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return listener.Addr().String()
		}
	}
	t.Fatal("found no free port")
	return ""
}
