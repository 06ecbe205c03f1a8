//go:build linux

package faults

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

// A soak is one run of kills and hostile replies against a whole fleet.
type soak struct {
	t        *testing.T
	random   *rand.Rand
	exposed  *exposure
	services *hostileServices
	fleet    *soakFleet
	traffic  *agentCrowd

	keys  stateFiles     // the state directory at the last look
	steps map[string]int // how many steps each job takes if nothing kills it
}

// TestSoak is short unless the TEST_SOAK variables make it long: see docs/testing.md.
func TestSoak(t *testing.T) {
	kills, replies := setting(t, "TEST_SOAK_KILLS", 40), setting(t, "TEST_SOAK_REPLIES", 4000)
	runSeed := uint64(setting(t, "TEST_SOAK_SEED", int(*seed)))
	s := &soak{t: t, random: rand.New(rand.NewPCG(runSeed, 0)), exposed: newExposure(t), steps: map[string]int{}}
	s.services = newHostileServices(t, s.exposed)
	s.fleet = newSoakFleet(t, s.services, s.exposed)
	s.traffic = newTraffic(t, runSeed, s.fleet, s.services, s.exposed)
	s.wantKeysKept()
	s.traffic.wantEveryCallToWork()
	s.fleet.noteRest()

	landed := map[string]int{}
	var deck []blow
	for n, start := 1, time.Now(); n <= kills && !t.Failed(); n++ {
		if deadline, ok := t.Deadline(); ok && time.Until(deadline) < time.Since(start)/3 {
			t.Errorf("-timeout leaves room for only %d of %d kills; checking those", n-1, kills)
			replies = replies * n / kills
			break
		}
		if len(deck) == 0 {
			deck = s.shuffledBlows()
		}
		s.traffic.sendUntil(replies * 4 / 5 * n / kills)
		deck[0].deal()
		landed[deck[0].name]++
		deck = deck[1:]
		s.wantKeysKept()
	}
	// A kill also ends what a process has leaked, so the last fifth has none.
	s.traffic.sendUntil(max(replies, s.services.hostileReplies()+replies/5))
	s.traffic.finish()
	s.fleet.wantRest()
	for _, job := range rotations {
		s.rotate(job, 0)
	}
	s.traffic.wantEveryCallToWork()
	s.fleet.stop()

	t.Logf("seed %d; Valkey: %t; kills: %v", runSeed, s.fleet.hasStore, landed)
	t.Logf("%d calls, %d hostile replies", s.traffic.drawn, s.services.hostileReplies())
	s.wantKeysKept()
	s.services.wantEveryFaultMet()
	s.wantNoPostRunTwice()
	s.wantCalibrationsRecorded()
	s.exposed.wantNoSecrets(s.keys, s.fleet.auditFile)
	s.wantAuditFileVerified()
}

func setting(t *testing.T, name string, standard int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return standard
	}
	n, err := strconv.Atoi(os.Getenv(name))
	if err != nil || n < 0 {
		t.Fatalf("%s must be a whole number", name)
	}
	return n
}

// A blow is one kill, and what follows until the fleet is whole again.
type blow struct {
	name string
	deal func()
}

var firstStarts, rotations = jobs[:2], jobs[2:]

// shuffledBlows returns twelve kills in mid-request for each member, and one for each job on keys.
func (s *soak) shuffledBlows() (deck []blow) {
	for _, m := range s.fleet.members {
		deck = append(deck, slices.Repeat([]blow{{m.name, func() { s.killInMidRequest(m) }}}, 12)...)
	}
	for _, job := range firstStarts {
		deck = append(deck, blow{job.name, func() { s.killAtAStep(job, s.startAfresh) }})
	}
	for _, job := range rotations {
		deck = append(deck, blow{job.name, func() { s.killAtAStep(job, s.rotate) }})
	}
	s.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

// killInMidRequest strikes while a service holds one of the member's requests. Its others are wherever they happen to be.
func (s *soak) killInMidRequest(m *member) {
	s.fleet.look(m)
	release := s.traffic.sendUntilHeld(m.place)
	m.process.Kill()
	release()
	s.fleet.start(m)
}

// killAtAStep runs the job whole, which also mends what its last kill left, and then until a kill lands.
func (s *soak) killAtAStep(j job, run func(j job, step int) (killed bool)) {
	run(j, 0)
	for range 100 {
		if run(j, 1+s.random.IntN(s.steps[j.name])) {
			return
		}
	}
	s.t.Fatalf("%s: no kill landed before the work was over", j.name)
}

func (s *soak) countSteps(j job, k *killer) {
	steps, _ := k.last()
	s.steps[j.name] = max(s.steps[j.name], steps)
}

// startAfresh runs a job that needs a state directory and services of its own.
func (s *soak) startAfresh(j job, step int) (killed bool) {
	s.t.Run(j.name, func(t *testing.T) {
		k := &killer{at: step}
		if c := j.interrupt(t, k); c != nil {
			killed = true
			c.check(t, j)
		}
		s.countSteps(j, k)
	})
	return killed
}

// rotate changes a key under the running replicas.
func (s *soak) rotate(j job, step int) (killed bool) {
	// As if the ten minutes had passed for which a lost reply holds up the next AIgent key.
	_ = os.Remove(filepath.Join(s.fleet.keyEnv["SIDESIGN_STATE_DIR"], aigentWaitFile))
	k, command := &killer{at: step}, s.fleet.prepare(s.fleet.keyEnv, j.command...)
	stop := k.follow(s.t, command, s.services.honest)
	code := command.Wait()
	stop()
	if code > 0 {
		s.t.Fatalf("%s exited with %d: %s", j.name, code, command.Logs())
	}
	s.countSteps(j, k)
	s.wantKeysKept()
	s.fleet.reload()
	return code < 0
}

// wantKeysKept checks that the state directory has each key that it ever had, and each that a service has heard of.
func (s *soak) wantKeysKept() {
	s.t.Helper()
	heardOf := (&crash{services: s.services.honest}).heardOf(s.t)
	now := readState(s.t, s.fleet.keyEnv)
	s.keys.wantKept(s.t, now)
	s.keys = now
	saved := now.keys(s.t)
	for key := range heardOf {
		if saved[key] == nil {
			s.t.Fatal("Achromat has heard of a key that is not on disk")
		}
	}
}

func (s *soak) wantNoPostRunTwice() {
	var ran, twice, invited []*call
	for c := range s.services.allCalls() {
		if runs := c.runs.Load(); c.kind.body != "" && runs > 0 {
			ran = append(ran, c)
			if runs > 1 {
				twice = append(twice, c)
			}
			if c.retryable {
				invited = append(invited, c)
			}
		}
	}
	s.t.Logf("%d POSTs ran", len(ran))
	s.wantNone("ran more than once", twice)
	s.wantNone("ran, yet sidesign called them retryable", invited)
}

func (s *soak) wantCalibrationsRecorded() {
	sending, verdicts, events := map[string]bool{}, map[string]bool{}, map[string]int{}
	for line := range strings.Lines(testkit.ReadFile(s.t, s.fleet.auditFile)) {
		var r auditRecord
		must(s.t, json.Unmarshal([]byte(line), &r))
		events[r.Event]++
		if r.Event == "sending" {
			sending[r.Request.SHA256] = true
		} else if r.Verdict != "" {
			verdicts[r.Request.SHA256] = true
		}
	}
	var seen, unrecorded, unconcluded []*call
	for c := range s.services.allCalls() {
		digest := c.calibration.Load()
		if digest == nil {
			continue
		}
		seen = append(seen, c)
		if !sending[*digest] {
			unrecorded = append(unrecorded, c)
		}
		if c.gotVerdict && !verdicts[*digest] {
			unconcluded = append(unconcluded, c)
		}
	}
	s.t.Logf("the service saw %d calibrations; records: %v", len(seen), events)
	s.wantNone("reached the service, and have no record", unrecorded)
	s.wantNone("gave their agent a verdict that has no record", unconcluded)
}

func (s *soak) wantAuditFileVerified() {
	args := []string{"audit", "verify", s.fleet.auditFile}
	for name, content := range s.keys {
		if strings.HasPrefix(name, "achromat_") {
			args = append(args, "--key="+publicKey(s.t, content))
		}
	}
	verify := s.fleet.prepare(s.fleet.keyEnv, args...).Launch()
	if verify.Wait() != 0 {
		s.t.Errorf("the audit file does not verify: %s", verify.Logs())
	}
}

func (s *soak) wantNone(what string, calls []*call) {
	s.t.Helper()
	if len(calls) > 0 {
		s.t.Errorf("%d calls %s, such as %q", len(calls), what, calls[:min(len(calls), 5)])
	}
}
