// This agent has the services' URLs built in, and no key.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strings"
)

func main() {
	post("https://mom.achromat.ai/api/v1/recall",
		`{"domain":"fintech","tool":"dispatch_wire","task_description":"Pay a supplier by wire","arguments":{"amount":1}}`)
	post("https://aigentsphere.ai/v0/tablet/next", `{}`)
}

func post(url, body string) {
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	_, _ = io.Copy(os.Stdout, resp.Body)
}
