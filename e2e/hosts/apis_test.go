//go:build linux

package hosts

import (
	"encoding/json"
	"fmt"
	"io"
)

const lastWords = "The script has ended."

// messagesAPI is Anthropic's.
func messagesAPI() api {
	read := func(body []byte) (turn, error) {
		var request struct {
			Tools    []json.RawMessage
			Messages []struct{ Content json.RawMessage }
		}
		err := json.Unmarshal(body, &request)
		turn := turn{hasTools: len(request.Tools) > 0}
		for _, message := range request.Messages {
			var blocks []struct {
				Type    string
				Content json.RawMessage
			}
			_ = json.Unmarshal(message.Content, &blocks) // Plain text has no blocks.
			for _, block := range blocks {
				if block.Type == "tool_result" {
					turn.results = append(turn.results, string(block.Content))
				}
			}
		}
		return turn, err
	}
	reply := func(w io.Writer, id string, next *call) {
		block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": lastWords}, "end_turn"
		if next != nil {
			block = object{"type": "tool_use", "id": id, "name": next.tool, "input": object{}}
			delta, stop = object{"type": "input_json_delta", "partial_json": asJSON(next.arguments)}, "tool_use"
		}
		usage := object{"input_tokens": 1, "output_tokens": 1}
		message := object{
			"id": "msg_" + id, "type": "message", "role": "assistant",
			"model": "scripted", "content": []object{}, "usage": usage,
		}
		send(w,
			object{"type": "message_start", "message": message},
			object{"type": "content_block_start", "index": 0, "content_block": block},
			object{"type": "content_block_delta", "index": 0, "delta": delta},
			object{"type": "content_block_stop", "index": 0},
			object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
			object{"type": "message_stop"})
	}
	return api{"/messages", read, reply}
}

// responsesAPI is OpenAI's newer one.
func responsesAPI() api {
	read := func(body []byte) (turn, error) {
		var request struct {
			Tools []json.RawMessage
			Input []struct {
				Type   string
				Output json.RawMessage
			}
		}
		err := json.Unmarshal(body, &request)
		turn := turn{hasTools: len(request.Tools) > 0}
		for _, item := range request.Input {
			if item.Type == "function_call_output" {
				turn.results = append(turn.results, string(item.Output))
			}
		}
		return turn, err
	}
	reply := func(w io.Writer, id string, next *call) {
		item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": lastWords}}}
		if next != nil {
			item = object{"type": "function_call", "call_id": id, "name": next.tool, "arguments": asJSON(next.arguments)}
			if next.namespace != "" {
				item["namespace"] = next.namespace
			}
		}
		response := object{"id": "resp_" + id}
		send(w,
			object{"type": "response.created", "response": response},
			object{"type": "response.output_item.done", "item": item},
			object{"type": "response.completed", "response": response})
	}
	return api{"/responses", read, reply}
}

// chatAPI is OpenAI's Chat Completions.
func chatAPI() api {
	read := func(body []byte) (turn, error) {
		var request struct {
			Tools    []json.RawMessage
			Messages []struct {
				Role    string
				Content json.RawMessage
			}
		}
		err := json.Unmarshal(body, &request)
		turn := turn{hasTools: len(request.Tools) > 0}
		for _, message := range request.Messages {
			if message.Role == "tool" {
				turn.results = append(turn.results, string(message.Content))
			}
		}
		return turn, err
	}
	reply := func(w io.Writer, id string, next *call) {
		delta, finish := object{"role": "assistant", "content": lastWords}, "stop"
		if next != nil {
			function := object{"name": next.tool, "arguments": asJSON(next.arguments)}
			calls := []object{{"index": 0, "id": id, "type": "function", "function": function}}
			delta, finish = object{"role": "assistant", "tool_calls": calls}, "tool_calls"
		}
		chunk := func(choice object) object {
			return object{"id": "chat_" + id, "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": []object{choice}}
		}
		send(w, chunk(object{"index": 0, "delta": delta}), chunk(object{"index": 0, "delta": object{}, "finish_reason": finish}))
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
	return api{"/chat/completions", read, reply}
}

// geminiAPI is Google's.
func geminiAPI() api {
	read := func(body []byte) (turn, error) {
		var request struct {
			Tools    []json.RawMessage
			Contents []struct {
				Parts []struct{ FunctionResponse json.RawMessage }
			}
		}
		err := json.Unmarshal(body, &request)
		turn := turn{hasTools: len(request.Tools) > 0}
		for _, content := range request.Contents {
			for _, part := range content.Parts {
				if part.FunctionResponse != nil {
					turn.results = append(turn.results, string(part.FunctionResponse))
				}
			}
		}
		return turn, err
	}
	reply := func(w io.Writer, _ string, next *call) {
		part := object{"text": lastWords}
		if next != nil {
			part = object{"functionCall": object{"name": next.tool, "args": next.arguments}}
		}
		send(w, object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}})
	}
	return api{":streamGenerateContent", read, reply}
}
