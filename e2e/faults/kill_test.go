//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// A job is work on keys that a kill can interrupt.
type job struct {
	name    string
	prepare [][]string // commands that run before it
	command []string
	poke    string // the path whose request sets the work off, if one does
	done    string // what is printed or logged once the work is over

	// recover restarts, and checks what must hold for this job.
	recover func(t *testing.T, c *crash)
}

// A crash is what a kill has left.
type crash struct {
	services      *testkit.Services
	env           testkit.Env
	before, after stateFiles
}

var jobs = []job{
	{name: "first start", done: "registered with Achromat", recover: recoverFirstStart},
	{name: "AIgent key issue", prepare: [][]string{{"init"}}, poke: pathNext, done: "got an AIgent key", recover: recoverIssue},
	{name: "Achromat rotation", prepare: [][]string{{"init"}, {"rotate", "achromat"}}, command: []string{"rotate", "achromat"}, done: "Public key", recover: recoverAchromatRotation},
	{name: "AIgent rotation", prepare: [][]string{{"init", "--aigent"}}, command: []string{"rotate", "aigent"}, done: "AIgent key  ", recover: recoverAIgentRotation},
}

func TestAKillAtAnyMomentLosesNoKeyAndMakesNoSecondIdentity(t *testing.T) {
	const killsPerJob = 25
	for _, job := range jobs {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			dryRun := new(killer)
			job.interrupt(t, dryRun)
			steps, _ := dryRun.last()

			// Each step gets its turn before any gets a second.
			random, spread := newRandom(), map[string]int{}
			order := random.Perm(steps)
			for kills, tries := 0, 0; kills < killsPerJob; tries++ {
				if tries == 20*killsPerJob {
					t.Fatalf("only %d of %d kills landed before the work was over", kills, tries)
				}
				k := &killer{at: 1 + order[tries%steps], delay: time.Duration(random.IntN(200)) * time.Microsecond}
				if c := job.interrupt(t, k); c != nil {
					_, phase := k.last()
					kills, spread[phase] = kills+1, spread[phase]+1
					if !t.Run(fmt.Sprintf("step %d", k.at), func(t *testing.T) { c.check(t, job) }) {
						t.Fatalf("killed after %q, which left %q", k.steps, slices.Sorted(maps.Keys(c.after)))
					}
				}
			}
			t.Logf("%d kills over %d steps, by what the process did last:", killsPerJob, steps)
			for _, phase := range slices.Sorted(maps.Keys(spread)) {
				t.Logf("%3d  %s", spread[phase], phase)
			}
		})
	}
}

// interrupt runs the job under k. It returns nil if the work was over before the kill.
func (j job) interrupt(t *testing.T, k *killer) *crash {
	t.Helper()
	services := testkit.NewServices(t, sandbox.Options{})
	c := &crash{services: services, env: services.Env().With("SIDESIGN_FORWARD_PROXY", "true")}
	if strings.HasPrefix(j.name, "AIgent") {
		c.env["SIDESIGN_ACHROMAT_URL"] = "off"
	}
	for _, command := range j.prepare {
		succeed(t, c.env, command...)
	}
	c.before = readState(t, c.env)

	victim := testkit.Prepare(t, c.env, j.command...)
	stop := k.follow(t, victim, services)
	if j.poke != "" {
		conn := testkit.Dial(t, victim.Listening().URL)
		_, _ = io.WriteString(conn, "POST "+j.poke+" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n")
	}
	over := func() bool { return strings.Contains(victim.Stdout()+victim.Logs(), j.done) }
	testkit.Eventually(t, "the kill or the work's end", func() bool {
		select {
		case <-k.fired:
			return true
		default:
			return over()
		}
	})
	victim.Kill()
	stop()
	if over() {
		return nil
	}
	c.after = readState(t, c.env)
	return c
}

func (c *crash) check(t *testing.T, j job) {
	c.before.wantKept(t, c.after)
	saved := c.after.keys(t)
	for key := range c.heardOf(t) {
		if saved[key] == nil {
			t.Fatal("Achromat has heard of a key that is not on disk")
		}
	}
	j.recover(t, c)
	c.after.wantKept(t, readState(t, c.env))
}

// heardOf returns the public keys that anyone has tried to register.
func (c *crash) heardOf(t *testing.T) map[string]bool {
	t.Helper()
	keys := map[string]bool{}
	for _, seen := range c.services.Seen(pathRegister) {
		var registration struct {
			PublicKey string `json:"public_key"`
		}
		if json.Unmarshal([]byte(seen.Body), &registration) == nil { // A kill can cut the body short.
			keys[registration.PublicKey] = true
		}
	}
	return keys
}

// wantIdentities restarts the proxy, which must work with the key on disk.
func (c *crash) wantIdentities(t *testing.T, n int) {
	t.Helper()
	p := testkit.Start(t, c.env).WaitForState(chain.Confirmed)
	post(t, p, pathRecall, testkit.BlockedCall).OK()
	testkit.Equal(t, "the key in use", p.Status().Achromat.PublicKey, publicKey(t, readState(t, c.env)[achromatKeyFile]))
	testkit.Equal(t, "identities", len(c.heardOf(t)), n)
}

func recoverFirstStart(t *testing.T, c *crash) { c.wantIdentities(t, 1) }

func recoverAchromatRotation(t *testing.T, c *crash) {
	if c.after[achromatKeyFile] == c.before[achromatKeyFile] {
		succeed(t, c.env, "rotate", "achromat")
	}
	c.wantIdentities(t, 2)
	if files := readState(t, c.env); files[achromatKeyFile] == c.before[achromatKeyFile] || files[achromatNext] != "" {
		t.Error("the rotation is not complete")
	}
}

// replyLost reports whether the kill came where a key may have been made and not saved.
func (c *crash) replyLost() bool {
	return c.after[aigentWaitFile] != "" && strings.TrimSpace(c.after[aigentReplyFile]) == ""
}

func recoverIssue(t *testing.T, c *crash) {
	reply := post(t, testkit.Start(t, c.env), pathNext, "")
	if c.replyLost() {
		reply.Want(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY")
		if wait := numberAfter(t, reply.Header.Get("Retry-After"), ""); wait < 8*60 || wait > 10*60 {
			t.Errorf("Retry-After is %d s, want the rest of ten minutes", wait)
		}
	} else {
		reply.OK()
	}
	if asked := len(c.services.Seen(pathKey)); asked > 1 {
		t.Errorf("%d keys were asked for", asked)
	}
}

func recoverAIgentRotation(t *testing.T, c *crash) {
	if c.after[aigentKeyFile] == c.before[aigentKeyFile] {
		again := testkit.Run(t, c.env, "rotate", "aigent")
		testkit.Equal(t, "the second rotation failed", again.Wait() != 0, c.replyLost())
		testkit.Equal(t, "the old key is still in use", readState(t, c.env)[aigentKeyFile] == c.before[aigentKeyFile], c.replyLost())
	}
	post(t, testkit.Start(t, c.env), pathNext, "").OK()
	if asked := len(c.services.Seen(pathKey)); asked > 2 {
		t.Errorf("%d keys were asked for, the old one included", asked)
	}
}
