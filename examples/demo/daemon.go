package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/toolbus/toolbus/bus"
)

// startDaemon runs a daemon on free ports, and points this process's clients at it and at no other.
func startDaemon(ctx context.Context, toolbus, dataDir, workspace string) (stop func(), err error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TOOLBUS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("TOOLBUS_DATA_DIR", dataDir)

	ctx, cancel := context.WithCancel(ctx)
	var log bytes.Buffer
	daemon := exec.CommandContext(ctx, toolbus, "serve", "--workspace", workspace)
	daemon.Env = append(os.Environ(), "TOOLBUS_LISTEN=127.0.0.1:0", "TOOLBUS_HTTP_LISTEN=127.0.0.1:0")
	daemon.Stderr = &log
	daemon.Cancel = func() error { return daemon.Process.Signal(os.Interrupt) }
	daemon.WaitDelay = 5 * time.Second
	if err := daemon.Start(); err != nil {
		cancel()
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = daemon.Wait() // its log says why
		close(exited)
	}()

	for {
		select {
		case <-exited:
			cancel()
			return nil, fmt.Errorf("the daemon did not start:\n%s", &log)
		case <-time.After(20 * time.Millisecond):
			if _, err := bus.ReadLocal(dataDir); err == nil { // written once the daemon is ready
				return func() { cancel(); <-exited }, nil
			}
		}
	}
}
