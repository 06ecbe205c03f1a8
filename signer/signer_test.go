package signer

import (
	"crypto/ed25519"
	"encoding/hex"
	"net/http"
	"testing"
	"time"
)

// vectorKey returns the key of the protocol's self-check vectors.
func vectorKey() *Key {
	seed, _ := hex.DecodeString("000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f")
	return newKey(ed25519.NewKeyFromSeed(seed))
}

func TestTheProtocolsRequestVector(t *testing.T) {
	body := `{"domain":"fintech","tool":"transfer_funds","task_description":"Move client funds to the settlement account","arguments":{"amount":50000}}`
	req, _ := http.NewRequest(http.MethodPost, "https://MOM.achromat.ai/api/v1/recall", nil)
	req.Header.Add("Achromat-Nonce", "the caller's own")
	if err := signRequest(vectorKey(), req, []byte(body), time.Unix(1790000000, 0), "AAECAwQFBgcICQoLDA0ODw"); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"Achromat-Agent-Key": "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg",
		"Achromat-Timestamp": "1790000000",
		"Achromat-Nonce":     "AAECAwQFBgcICQoLDA0ODw",
		"Achromat-Signature": "mPAMbWJ24bSAseFFTHQL0zo7UcmAb50J9LjFPHU8jxXuweWXE9J9pdzuOQqHMp4801FXi3SSLKHKRRzmB0t9BA",
	} {
		if got := req.Header.Values(name); len(got) != 1 || got[0] != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestTheProtocolsProofOfPossessionVector(t *testing.T) {
	const want = "fIR8QjmB7EkuPyozG8Dsd-hgEc24UcedP40EQWv--ik2MHCQoW_i6qjvys2rWTSzjujZ7hQaMeqxXOufej3uCQ"
	if got := vectorKey().ProvePossession("EoI8yTsHQvEUsyaAHydHIjYhx8tIlHh26aHmIaKqZlQ"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkSign(b *testing.B) {
	key, body := GenerateKey(), make([]byte, 140)
	req, _ := http.NewRequest(http.MethodPost, "https://mom.achromat.ai/api/v1/recall", nil)
	b.ReportAllocs()
	for b.Loop() {
		key.Sign(req, body, time.Now())
	}
}
