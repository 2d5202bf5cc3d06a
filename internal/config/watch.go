package config

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	pollInterval = 200 * time.Millisecond
	// A change is reported once the files have stayed the same for the debounce time. The wait is longer after a file
	// shrinks or disappears, because it may be half saved, and the missing half may hold a deny rule.
	debounce            = 300 * time.Millisecond
	debounceAfterShrink = 2 * time.Second
)

// Watch calls changed with the config, or with why it cannot be loaded, each time that the files have changed. It also
// calls it once at the start, since they may have changed after the caller's Load. It returns when the context ends.
//
// It compares contents, which works however a file is saved: in place, by renaming, or by moving a link.
func Watch(ctx context.Context, paths []string, workspace string, changed func(File, error)) {
	if len(paths) == 0 || slices.ContainsFunc(paths, isStream) {
		<-ctx.Done()
		return
	}
	latest, since := takeSnapshot(paths), time.Now()
	reported, wasReported := latest, false
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if now := takeSnapshot(paths); !now.same(latest) {
			latest, since = now, time.Now()
		}
		if wasReported && latest.same(reported) || time.Since(since) < latest.wait(reported) {
			continue
		}
		reported, wasReported = latest, true
		changed(latest.load(paths, workspace))
	}
}

// isStream reports whether the path is a pipe or the like, which can be read only once.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

type snapshot struct {
	contents []string
	err      error
}

func takeSnapshot(paths []string) snapshot {
	contents, err := readAll(paths)
	return snapshot{contents, err}
}

func (s snapshot) same(other snapshot) bool {
	return slices.Equal(s.contents, other.contents) && fmt.Sprint(s.err) == fmt.Sprint(other.err)
}

func (s snapshot) wait(before snapshot) time.Duration {
	if s.err != nil || before.err != nil {
		return debounceAfterShrink
	}
	for i, content := range s.contents {
		if len(content) < len(before.contents[i]) || content == "" {
			return debounceAfterShrink
		}
	}
	return debounce
}

func (s snapshot) load(paths []string, workspace string) (File, error) {
	if s.err != nil {
		return File{}, s.err
	}
	if err := refuseBlank(paths, s.contents); err != nil {
		return File{}, err
	}
	return load(paths, s.contents, workspace)
}
