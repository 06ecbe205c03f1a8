package chain

import (
	"net/http"
	"net/url"
	"strings"
)

// MaskedHeader lists the values that the screen masked before it sent a request, as in
// "/arguments/to=email-address, /arguments/card=card-number". Pointers are percent-encoded.
const MaskedHeader = OwnHeaderPrefix + "Masked"

// maxMaskedHeader keeps the header within what clients and proxies accept.
const maxMaskedHeader = 2 << 10

// A Mask says where the screen put a placeholder, and for what kind of data. It never holds the value.
type Mask struct {
	Pointer string `json:"pointer"`
	Kind    string `json:"kind"`
}

// AddMask lists one more mask in a reply's header, unless the header is full.
func AddMask(h http.Header, m Mask) (added bool) {
	list := strings.ReplaceAll(url.PathEscape(m.Pointer), "%2F", "/") + "=" + m.Kind
	if earlier := h.Get(MaskedHeader); earlier != "" {
		list = earlier + ", " + list
	}
	if len(list) > maxMaskedHeader {
		return false
	}
	h.Set(MaskedHeader, list)
	return true
}

// Masks returns what a reply's header lists, or nil.
func Masks(h http.Header) (masks []Mask) {
	for item := range strings.SplitSeq(h.Get(MaskedHeader), ", ") {
		if i := strings.LastIndexByte(item, '='); i >= 0 {
			pointer, _ := url.PathUnescape(item[:i]) // AddMask escaped it.
			masks = append(masks, Mask{pointer, item[i+1:]})
		}
	}
	return masks
}
