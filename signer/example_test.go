package signer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"sidesign/internal/sandbox"
	"sidesign/pow"
	"sidesign/signer"
)

func Example() {
	// This stands in for https://mom.achromat.ai.
	service := httptest.NewServer(sandbox.New(sandbox.Options{Difficulty: 16}))
	defer service.Close()

	// Once: make a key, save key.MarshalPEM(), and then register it.
	key := signer.GenerateKey()
	if err := register(service.URL, key); err != nil {
		log.Panic(err)
	}

	// From then on, every request of this client is signed.
	client := &http.Client{Transport: &signer.Transport{Key: key}}
	resp, err := client.Get(service.URL + "/api/v1/agents/me")
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func register(origin string, key *signer.Key) error {
	resp, err := http.Get(origin + "/api/v1/agents/challenge")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var c struct {
		ID         string `json:"challenge_id"`
		Challenge  string `json:"challenge"`
		Signature  string `json:"challenge_signature"`
		Difficulty int    `json:"difficulty_bits"`
	}
	if err := json.NewDecoder(resp.Body).Decode(&c); err != nil {
		return err
	}

	puzzle := pow.Puzzle{Challenge: c.Challenge, PublicKey: key.PublicKey(), Difficulty: c.Difficulty}
	nonce, err := puzzle.Solve(context.Background(), nil)
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string]string{
		"public_key": key.PublicKey(), "challenge_id": c.ID, "challenge_signature": c.Signature,
		"nonce": nonce, "proof_signature": key.ProvePossession(c.Challenge),
	})
	if err != nil {
		return err
	}
	resp, err = http.Post(origin+"/api/v1/agents/register", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("registration: %s", resp.Status)
	}
	return nil
}

func ExampleParseKey() {
	saved := signer.GenerateKey().MarshalPEM()
	key, err := signer.ParseKey(saved, nil)
	fmt.Println(len(key.PublicKey()), err)

	_, err = signer.ParseKey([]byte("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5"), nil)
	fmt.Println(err)
	// Output:
	// 43 <nil>
	// it holds a public key; use the private key that belongs to it
}
