package aigent

import (
	"net/http"

	"sidesign/internal/mcp"
	"sidesign/internal/service"
	"sidesign/internal/upstream"
)

// exchangeMCP relays a POST to the MCP endpoint. The service wants its key as a
// tool argument, so calls get the key, and the agent is told of no such argument.
func (s *Service) exchangeMCP(req *http.Request) (*http.Response, error) {
	body := service.Body(req)
	r, err := parseMCP(body, placeholderReply(req))
	switch {
	case err != nil:
		return nil, err
	case len(r.lessons) == 0 && !r.withheld && !r.listsTools:
		return s.client.Send(req, upstream.Message{Body: body})
	case len(r.forward) == 0:
		return r.answerAlone(), nil
	}

	var key *Key
	if len(r.lessons) > 0 {
		if key, err = s.keys.get(req.Context()); err != nil {
			return nil, err
		}
		r.addKey(key)
	}
	if key != nil || r.withheld {
		body = mcp.Join(r.forward, r.batch)
	}
	resp, err := s.client.Send(req, upstream.Message{Body: body, Inspect: true})
	if err != nil {
		return nil, err
	}

	edit := func(data []byte) []byte {
		if r.listsTools {
			data = editEach(data, hideKeyTools)
		}
		if key != nil {
			for _, payload := range payloadsIn(data) {
				s.note(service.From(req.Context()), key, payload)
			}
		}
		return data
	}
	if resp.StatusCode/100 != 2 {
		r.answers = nil // The whole batch has failed.
	}
	return editReply(resp, key, r.answers, edit)
}

func (r *mcpRequest) answerAlone() *http.Response {
	if len(r.answers) > 0 {
		return service.OldReply("proxy", mcp.Join(r.answers, r.batch))
	}
	resp := service.OldReply("proxy", nil)
	resp.StatusCode = http.StatusAccepted
	resp.Header.Del("Content-Type")
	return resp
}
