package sandbox

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A testKey is the client's side of the protocol.
type testKey struct{ private ed25519.PrivateKey }

func newKey() testKey { return testKey{ed25519.NewKeyFromSeed(randomBytes(ed25519.SeedSize))} }

func b64(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func (k testKey) public() string { return b64(k.private[ed25519.SeedSize:]) }

func (k testKey) sign(message string) string { return b64(ed25519.Sign(k.private, []byte(message))) }

// nonceWith finds a nonce whose digest has exactly so many leading zero bits.
func (k testKey) nonceWith(challenge response, bits int) string {
	text := challenge.at("challenge")
	for n := int64(0); ; n++ {
		if nonce := strconv.FormatInt(n, 16); workBits(text, k.public(), nonce) == bits {
			return nonce
		}
	}
}

func (k testKey) solve(challenge response) map[string]string {
	return map[string]string{
		"public_key":          k.public(),
		"challenge_id":        challenge.at("challenge_id"),
		"challenge_signature": challenge.at("challenge_signature"),
		"nonce":               k.nonceWith(challenge, 8),
		"proof_signature":     k.sign("achromat-register-v1\n" + challenge.at("challenge") + "\n" + k.public()),
	}
}

func (f fixture) challenge() response {
	f.Helper()
	return f.get("/api/v1/agents/challenge").want(200)
}

func (f fixture) redeem(fields map[string]string) response {
	return f.post("/api/v1/agents/register", marshal(fields))
}

func (f fixture) registered() testKey {
	f.Helper()
	k := newKey()
	f.redeem(k.solve(f.challenge())).want(201)
	return k
}

func TestProtocolVectorsRegisterAndVerify(t *testing.T) {
	const (
		key  = "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg"
		text = "EoI8yTsHQvEUsyaAHydHIjYhx8tIlHh26aHmIaKqZlQ"
		body = `{"domain":"fintech","tool":"transfer_funds","task_description":"Move client funds to the settlement account","arguments":{"amount":50000}}`
	)
	if bits := workBits(text, key, "7549"); bits != 17 {
		t.Errorf("the proof of work has %d bits, want 17", bits)
	}

	f := start(t, Options{Difficulty: 16})
	a, id, signature := f.sandbox.achromat, newUUID(), newToken()
	a.mu.Lock()
	a.challenges.put(id, &challenge{
		text:      text,
		signature: signature,
		network:   a.networkOf(netip.MustParseAddrPort(f.addr).Addr()),
		expires:   time.Unix(testEpoch+1, 0),
	})
	a.mu.Unlock()
	f.redeem(map[string]string{
		"public_key":          key,
		"challenge_id":        id,
		"challenge_signature": signature,
		"nonce":               "7549",
		"proof_signature":     "fIR8QjmB7EkuPyozG8Dsd-hgEc24UcedP40EQWv--ik2MHCQoW_i6qjvys2rWTSzjujZ7hQaMeqxXOufej3uCQ",
	}).want(201)

	f.send("POST", "/api/v1/recall", body, map[string][]string{
		"Host":               {"mom.achromat.ai"},
		"Achromat-Agent-Key": {key},
		"Achromat-Timestamp": {"1790000000"},
		"Achromat-Nonce":     {"AAECAwQFBgcICQoLDA0ODw"},
		"Achromat-Signature": {"mPAMbWJ24bSAseFFTHQL0zo7UcmAb50J9LjFPHU8jxXuweWXE9J9pdzuOQqHMp4801FXi3SSLKHKRRzmB0t9BA"},
	}).want(200, "match=false")
}

func TestRegistrationMakesAKeyKnown(t *testing.T) {
	f, k := start(t, Options{}), newKey()
	f.signed(k, "GET", me, "").want(401, "code=AGENT_KEY_UNKNOWN")
	c := f.get("/api/v1/agents/challenge?ref=tag").want(200, "algorithm=sha256-hashcash-v1", "expires_at=2026-09-21T14:23:20.000Z")
	identity := []string{
		"success=true", "agent.public_key=" + k.public(), "agent.role=community", "agent.status=active",
		"agent.agent_key=" + hex.EncodeToString(k.private[ed25519.SeedSize:]),
	}
	f.post("/api/v1/agents/register?ref=tag", marshal(k.solve(c))).want(201, identity...)
	f.signed(k, "GET", me, "").want(200, identity...)
}

// respell sets the spare bits of the last character: other text, the same bytes.
func respell(s string) string { return s[:len(s)-1] + string(s[len(s)-1]+1) }

func TestRegistrationTakesExactlyFiveWellFormedFields(t *testing.T) {
	f, k := start(t, Options{}), newKey()
	c := f.challenge()
	for _, fault := range []struct {
		field, value string
		rules        int // how many it breaks
	}{
		{"public_key", k.public() + "=", 3},
		{"public_key", k.public() + "\n", 3},
		{"public_key", respell(k.public()), 1},
		{"challenge_id", "7", 1},
		{"challenge_signature", "shor", 1},
		{"nonce", "", 1},
		{"nonce", "1A1", 1},
		{"nonce", strings.Repeat("a", 33), 1},
		{"proof_signature", k.public(), 1},
	} {
		fields := k.solve(c)
		fields[fault.field] = fault.value
		f.redeem(fields).wantFaults(slices.Repeat([]string{fault.field}, fault.rules)...)
	}
	for _, unknown := range []string{"ref", "Nonce"} {
		fields := k.solve(c)
		fields[unknown] = "1"
		f.redeem(fields).wantFaults("")
	}
	f.redeem(map[string]string{}).want(400, "code=INVALID_REQUEST", "details.4.path=proof_signature")
	f.post("/api/v1/agents/register", "[]").want(400, "code=INVALID_REQUEST")

	body := marshal(k.solve(c))
	body += strings.Repeat(" ", 4096-len(body))
	f.post("/api/v1/agents/register", body+" ").want(413, "code=BODY_TOO_LARGE")
	f.post("/api/v1/agents/register", body).want(201)
}

func TestRegistrationNamesWhatIsWrongWithAProof(t *testing.T) {
	f, k := start(t, Options{}), newKey()
	c := f.challenge()
	for _, fault := range []struct {
		field, value, code string
		status             int
	}{
		{"challenge_id", newUUID(), "CHALLENGE_INVALID", 400},
		{"challenge_signature", newToken(), "INVALID_CHALLENGE", 400},
		{"nonce", k.nonceWith(c, 7), "POW_INVALID", 400},
		{"proof_signature", k.sign("something else"), "PROOF_OF_POSSESSION_FAILED", 401},
	} {
		fields := k.solve(c)
		fields[fault.field] = fault.value
		f.redeem(fields).want(fault.status, "code="+fault.code)
	}
	f.redeem(k.solve(c)).want(201)
	f.redeem(newKey().solve(c)).want(409, "code=CHALLENGE_USED")
	f.redeem(k.solve(f.challenge())).want(409, "code=AGENT_KEY_EXISTS")
}

func TestChallengeLastsTenMinutes(t *testing.T) {
	f := start(t, Options{})
	first, second := f.challenge(), f.challenge()
	f.wait(10*time.Minute - time.Second)
	f.redeem(newKey().solve(first)).want(201)
	f.wait(time.Second)
	f.redeem(newKey().solve(second)).want(400, "code=CHALLENGE_EXPIRED")
}

func TestChallengeIsBoundToItsNetwork(t *testing.T) {
	f := start(t, Options{})
	for _, c := range []struct{ taker, stranger, neighbour string }{
		{"192.0.2.1", "192.0.3.1", "192.0.2.254"},
		{"192.0.2.1", "2001:db8::1", "::ffff:192.0.2.9"},
		{"2001:db8:2::1", "2001:db8:3::1", "2001:db8:2:ffff::1"},
	} {
		fields := newKey().solve(f.from(c.taker).challenge())
		f.from(c.stranger).redeem(fields).want(400, "code=CHALLENGE_WRONG_NETWORK")
		f.from(c.neighbour).redeem(fields).want(201)
	}
}

func TestRacingRegistrationsOfOneKeyHaveOneWinner(t *testing.T) {
	f, k := start(t, Options{}), newKey()
	var (
		wg             sync.WaitGroup
		created, known atomic.Int32
	)
	gun := make(chan struct{})
	for range 30 {
		fields := k.solve(f.challenge())
		wg.Go(func() {
			<-gun
			if res := f.redeem(fields); res.status == 201 {
				created.Add(1)
			} else if res.at("code") == "AGENT_KEY_EXISTS" {
				known.Add(1)
			}
		})
	}
	close(gun)
	wg.Wait()
	if created.Load() != 1 || known.Load() != 29 {
		t.Errorf("%d created and %d refused as known, want 1 and 29", created.Load(), known.Load())
	}
}
