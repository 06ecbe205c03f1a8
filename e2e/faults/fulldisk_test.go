//go:build linux

package faults

import (
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const noSpace = "no space left on device"

// A disk is a small file system with a state directory on it.
type disk struct {
	t        *testing.T
	services *testkit.Services
	env      testkit.Env
	ballast  string
}

func newDisk(t *testing.T) *disk {
	dir := t.TempDir()
	mountTmpfs(t, dir, "1m")
	services := testkit.NewServices(t, sandbox.Options{})
	return &disk{t, services, services.Env().With("SIDESIGN_STATE_DIR", filepath.Join(dir, "state")), filepath.Join(dir, "ballast")}
}

// fill leaves the given number of pages free.
func (d *disk) fill(spare int) {
	if err := os.WriteFile(d.ballast, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Errorf("filling the disk: %v", err)
	}
	if info, err := os.Stat(d.ballast); err == nil {
		_ = os.Truncate(d.ballast, info.Size()-int64(spare*os.Getpagesize()))
	}
}

func (d *disk) free() { must(d.t, os.Remove(d.ballast)) }

func TestAFullDiskStopsAFirstStartBeforeAchromatHearsOfAKey(t *testing.T) {
	privileged(t, func() {
		d := newDisk(t)
		d.fill(0)
		p := testkit.Run(t, d.env)
		testkit.Equal(t, "exit code", p.Wait(), 1)
		testkit.Contains(t, p.Logs(), noSpace, achromatKeyFile)
		testkit.Equal(t, "files", len(readState(t, d.env)), 0)
		testkit.Equal(t, "requests", len(d.services.Seen("")), 0)

		d.free()
		testkit.Start(t, d.env).WaitForState(chain.Confirmed)
	})
}

func TestNoAIgentKeyIsAskedForOnAFullDisk(t *testing.T) {
	privileged(t, func() {
		d := newDisk(t)
		p := testkit.Start(t, d.env).WaitForState(chain.Confirmed)
		d.fill(0)
		testkit.Contains(t, post(t, p, pathNext, "").Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY").Error, noSpace)
		testkit.Equal(t, "keys asked for", len(d.services.Seen(pathKey)), 0)
		post(t, p, pathRecall, testkit.BlockedCall).OK()

		d.free()
		post(t, p, pathNext, "").OK()
	})
}

func TestAnAIgentKeySurvivesADiskThatFillsWhileItIsOnItsWay(t *testing.T) {
	privileged(t, func() {
		d := newDisk(t)
		d.services.Once(pathKey, func(w http.ResponseWriter, r *http.Request) {
			d.fill(0)
			d.services.Sandbox.ServeHTTP(w, r)
		})
		p := testkit.Start(t, d.env)
		post(t, p, pathNext, "").OK()
		p.Kill()
		d.fill(0)
		post(t, testkit.Start(t, d.env), pathNext, "").OK()
		testkit.Equal(t, "keys asked for", len(d.services.Seen(pathKey)), 1)
	})
}

// With one more free page each time, the disk runs out at each write in turn.
func TestARotationThatRunsOutOfSpaceKeepsTheOldKeyAndWastesNoNewOne(t *testing.T) {
	privileged(t, func() {
		for service, path := range map[string]string{"achromat": pathRegister, "aigent": pathKey} {
			d := newDisk(t)
			succeed(t, d.env, "init", "--aigent")
			before, asked := readState(t, d.env), len(d.services.Seen(path))
			for spare := 0; ; spare++ {
				d.fill(spare)
				p := testkit.Run(t, d.env, "rotate", service)
				after := readState(t, d.env)
				before.wantKept(t, after)
				if p.Wait() == 0 && spare > 0 && !maps.Equal(before, after) {
					break
				}
				testkit.Contains(t, p.Logs(), noSpace)
				if after[achromatKeyFile] != before[achromatKeyFile] || after[aigentKeyFile] != before[aigentKeyFile] || spare == 10 {
					t.Fatalf("rotate %s with %d pages free: it replaced a key as it failed, or never succeeds", service, spare)
				}
			}
			testkit.Equal(t, "new "+service+" keys", len(d.services.Seen(path))-asked, 1)
		}
	})
}
