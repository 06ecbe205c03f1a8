package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"sidesign/signer"

	"sidesign/internal/text/rawjson"
)

const (
	// signaturePrefix keeps a record's signature from passing for a request's.
	signaturePrefix = "sidesign-audit-v1\n"

	lineStart      = `{"v":`
	signatureField = `,"sig":"`
	byteOrderMark  = "\uFEFF"

	// maxLine leaves room for a request and a reply of which every byte is escaped.
	maxLine = 16 * maxKept
)

// signedMessage returns what is signed for a line, given all that stands before
// its signature field. It holds a hash because an ssh-agent takes only short messages.
func signedMessage(unsigned []byte) []byte { return []byte(signaturePrefix + hashOf(unsigned)) }

// seal returns r as the signed line that follows the line whose hash is previous.
func (r record) seal(ctx context.Context, key signer.Signer, previous string) ([]byte, error) {
	r.Version, r.Previous, r.Key = version, previous, key.PublicKey()
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return nil, err
	}
	line := rawjson.EscapeUnprintable(bytes.TrimSuffix(buf.Bytes(), []byte("}\n")))
	signature, err := key.SignMessage(ctx, signedMessage(line))
	if err != nil {
		return nil, fmt.Errorf("cannot sign a record: %w", err)
	}
	line = base64.RawURLEncoding.AppendEncode(append(line, signatureField...), signature)
	return append(line, `"}`...), nil
}

// parseLine reads a line without checking its signature.
func parseLine(line []byte) (r record, err error) {
	err = json.Unmarshal(line, &r)
	switch {
	case r.Version > version:
		return r, fmt.Errorf("it has format version %d, which this sidesign does not know; read it with a newer one", r.Version)
	case err != nil || r.Version != version:
		return r, errors.New("it is not an audit record")
	}
	return r, nil
}

// isSignedBy reports whether line ends in the signature of the rest of it by publicKey.
func isSignedBy(line []byte, publicKey string) bool {
	key, ok := decodeKey(publicKey)
	at := len(line) - len(signatureField) - base64.RawURLEncoding.EncodedLen(ed25519.SignatureSize) - len(`"}`)
	if !ok || at < 0 || !bytes.HasPrefix(line[at:], []byte(signatureField)) || !bytes.HasSuffix(line, []byte(`"}`)) {
		return false
	}
	signature, err := base64.RawURLEncoding.Strict().AppendDecode(nil, line[at+len(signatureField):len(line)-len(`"}`)])
	return err == nil && ed25519.Verify(key, signedMessage(line[:at]), signature)
}

func decodeKey(text string) (ed25519.PublicKey, bool) {
	key, err := base64.RawURLEncoding.Strict().DecodeString(text)
	return key, err == nil && len(key) == ed25519.PublicKeySize
}

// isTorn reports whether a last line that has no line end is what an interrupted
// write leaves: an object that stops short, or the zeros of a power failure.
// A line that is whole, or broken in any other way, has no such excuse.
func isTorn(line []byte) bool {
	if line = bytes.TrimRight(line, "\x00"); len(line) == 0 {
		return true
	}
	return line[0] == '{' && errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// trimLine removes what an editor or a copy to another system puts around a line.
func trimLine(line []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(line, []byte(byteOrderMark)), blank)
}

const blank = " \t\r\n"
