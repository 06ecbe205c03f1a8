package cache

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
)

// settleTime is how long after a pairing no miss is stored, since the new lesson
// takes a moment to become recallable.
const settleTime = 5 * time.Second

// taskOf digests what the service pairs calibrations on. Unlike a recall's key,
// that leaves out the arguments.
func taskOf(publicKey string, call achromat.Call) digest {
	domain := achromat.MainDomain(call.Domain)
	return digest{}.then(publicKey).then(domain).then(call.Tool).then(normalizeDescription(call.Description))
}

// A pairing is a calibration that may have given its task a lesson. The zero value
// stands for none.
type pairing struct {
	at               int64     // in Unix milliseconds by the service's clock
	settles, expires time.Time // on the monotonic clock
}

// missKey is the key of the recall's miss. It holds the task's latest pairing, so
// the next one drops all of the task's misses at once, those in flight too. And a
// miss that is sealed under it can never pass for the recall's hit.
func (l *lookup) missKey() digest { return l.key.then("miss " + strconv.FormatInt(l.pairing.at, 10)) }

// pairings holds each task's latest pairing, for as long as a miss from before it could live.
type pairings struct {
	mu     sync.Mutex
	byTask map[digest]pairing
}

func (p *pairings) latest(task digest, now time.Time) pairing {
	p.mu.Lock()
	defer p.mu.Unlock()
	if latest := p.byTask[task]; now.Before(latest.expires) {
		return latest
	}
	return pairing{}
}

func (p *pairings) put(task digest, latest pairing, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byTask == nil {
		p.byTask = map[digest]pairing{}
	}
	maps.DeleteFunc(p.byTask, func(_ digest, old pairing) bool { return !now.Before(old.expires) })
	if latest.at > p.byTask[task].at {
		p.byTask[task] = latest
	}
}

// pairingLifetime outlasts the miss of a recall that was in flight at the pairing.
func (s *Step) pairingLifetime() time.Duration { return s.opts.Timeout + s.opts.MissTTL + settleTime }

// notePairing records that task was paired at a time by the service's clock, which was age ago.
func (s *Step) notePairing(task digest, at int64, age time.Duration) pairing {
	now := s.opts.Monotonic()
	p := pairing{at: at, settles: now.Add(settleTime - max(age, 0)), expires: now.Add(s.pairingLifetime())}
	s.pairings.put(task, p, now)
	return p
}

// watchCalibration passes a calibration on, and drops its task's misses if it may have paired.
func (s *Step) watchCalibration(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	publicKey := s.opts.Identity.Key().PublicKey()
	reply, err := next.Handle(ctx, req)
	if mayHavePaired(reply, err) {
		if err == nil {
			publicKey = reply.SignedBy
		}
		task := taskOf(publicKey, achromat.CallIn(req))
		// It must be later than the last even if the clock has been put back.
		at := max(s.opts.Identity.Now().UnixMilli(), s.pairings.latest(task, s.opts.Monotonic()).at+1)
		s.notePairing(task, at, 0)
		s.savePairing(req, task, at)
	}
	return reply, err
}

func mayHavePaired(reply *chain.Reply, err error) bool {
	if err != nil {
		return chain.ErrorFrom(err, http.MethodPost).MayHaveRun()
	}
	var calibration struct {
		Pairing struct {
			Paired bool `json:"paired"`
		} `json:"pairing"`
	}
	_ = json.Unmarshal(reply.Content, &calibration) // Any other reply tells of no pairing.
	// A gateway may have lost the service's reply, and some say so in JSON.
	return calibration.Pairing.Paired || reply.StatusCode >= http.StatusInternalServerError
}
