//go:build linux

package faults

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sidesign/internal/testkit"
)

// A killer follows a process by its steps: each change in the state directory,
// and each call's arrival at and answer by the services. A moment chosen by the
// clock alone would nearly always fall before or after the work.
type killer struct {
	at    int           // the step after which to kill, from 1; 0 only counts
	delay time.Duration // spreads the kills over the time between two steps

	mu     sync.Mutex
	victim *testkit.Process
	steps  []string
	fired  chan struct{}
}

// follow launches the victim, and follows it until stop is called.
func (k *killer) follow(t *testing.T, victim *testkit.Process, services *testkit.Services) (stop func()) {
	t.Helper()
	k.victim, k.fired = victim, make(chan struct{})
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	must(t, err)
	changes := os.NewFile(uintptr(fd), "inotify")
	dir := victim.Env["SIDESIGN_STATE_DIR"]
	must(t, os.MkdirAll(dir, 0o700))
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO|unix.IN_DELETE)
	must(t, err)

	paths := []string{pathMe, pathChallenge, pathRegister, pathKey}
	for _, path := range paths {
		services.Handle(path, func(w http.ResponseWriter, r *http.Request) {
			k.step("call " + path)
			reply := httptest.NewRecorder()
			services.Sandbox.ServeHTTP(reply, r)
			k.step("call " + path)
			testkit.Answer(reply.Code, reply.Body.String())(w, r)
		})
	}
	k.mu.Lock()
	victim.Launch()
	k.mu.Unlock()

	var watching sync.WaitGroup
	watching.Go(func() { k.watch(changes) })
	return func() {
		_ = changes.Close()
		watching.Wait()
		for _, path := range paths {
			services.Handle(path, nil)
		}
	}
}

var varyingPart = regexp.MustCompile(`^\.|\.\d+\.tmp$|-\d+T[\d.]+Z`)

func (k *killer) watch(changes *os.File) {
	buf := make([]byte, 4096)
	for n, err := changes.Read(buf); err == nil; n, err = changes.Read(buf) {
		for events := buf[:n]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			k.step(fmt.Sprintf("write %s", varyingPart.ReplaceAll(name, nil)))
			events = events[end:]
		}
	}
}

func (k *killer) step(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.steps = append(k.steps, name); len(k.steps) == k.at {
		for start := time.Now(); time.Since(start) < k.delay; { //nolint:revive // A sleep is too coarse.
		}
		k.victim.Signal(syscall.SIGKILL)
		close(k.fired)
	}
}

// last returns the number of steps so far, and the name of the latest.
func (k *killer) last() (int, string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.steps), k.steps[len(k.steps)-1]
}
