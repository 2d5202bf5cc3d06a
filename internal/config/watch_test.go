package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	oneRule  = "policy:\n  rules:\n  - {effect: allow}\n"
	twoRules = oneRule + "  - {effect: deny}\n"
)

// watching runs a test in fake time, with a file of two rules. After a while, after gives what Watch has reported since.
func watching(t *testing.T, test func(t *testing.T, path string, after func(time.Duration) string)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		path := save(t, filepath.Join(t.TempDir(), "f"), twoRules)
		reports := make(chan string, 100)
		go Watch(t.Context(), []string{path}, "", func(file File, err error) {
			if err != nil {
				reports <- strings.ReplaceAll(err.Error(), path, "f")
			} else {
				reports <- fmt.Sprint(len(file.Policy.Rules), " rules")
			}
		})
		after := func(while time.Duration) (reported string) {
			time.Sleep(while)
			for synctest.Wait(); len(reports) > 0; {
				reported += <-reports + ";"
			}
			return reported
		}
		wantEqual(t, after(time.Minute), "2 rules;")
		test(t, path, after)
	})
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWatchFollowsEveryWayOfSaving(t *testing.T) {
	watching(t, func(t *testing.T, path string, after func(time.Duration) string) {
		rules := func(count int) string { return oneRule + strings.Repeat("  - {effect: ask}\n", count-1) }
		save(t, path, rules(3))
		wantEqual(t, after(time.Second), "3 rules;")

		succeed(t, os.Rename(save(t, path+".tmp", rules(4)), path))
		wantEqual(t, after(time.Second), "4 rules;")

		succeed(t, os.Rename(path, path+"~"))
		wantEqual(t, after(time.Second), "")
		succeed(t, os.Symlink(save(t, path+".target", rules(5)), path))
		wantEqual(t, after(time.Second), "5 rules;")

		save(t, path+".target", rules(1))
		wantEqual(t, after(3*time.Second), "1 rules;")
		save(t, path, rules(1))
		wantEqual(t, after(time.Minute), "")
	})
}

func TestWatchNeverAppliesAHalfWrittenFile(t *testing.T) {
	watching(t, func(t *testing.T, path string, after func(time.Duration) string) {
		for _, part := range []string{"", oneRule, oneRule + "  - {eff"} {
			save(t, path, part)
			wantEqual(t, after(1500*time.Millisecond), "")
		}
		save(t, path, twoRules+"  - {effect: ask}\n")
		wantEqual(t, after(time.Minute), "3 rules;")
	})
}

func TestWatchReportsEachFaultOnceAndRecovers(t *testing.T) {
	watching(t, func(t *testing.T, path string, after func(time.Duration) string) {
		save(t, path, "polcy:")
		wantEqual(t, after(time.Minute), `f:1: unknown key "polcy" in the file: did you mean "policy"?;`)
		succeed(t, os.Remove(path))
		if got := after(time.Minute); strings.Count(got, "cannot read the config file") != 1 {
			t.Error(got)
		}
		save(t, path, "\n")
		wantEqual(t, after(time.Minute), "f is empty: write {} in it if that is meant;")
		save(t, path, "{}")
		wantEqual(t, after(time.Minute), "0 rules;")
	})
}
