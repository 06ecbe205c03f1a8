import requests

call: dict[str, object] = {
    "domain": "fintech",
    "tool": "dispatch_wire",
    "task_description": "Pay a supplier by wire",
    "arguments": {"amount": 1},
}
print(requests.post("https://mom.achromat.ai/api/v1/recall", json=call).text)
print(requests.post("https://aigentsphere.ai/v0/tablet/next", json={}).text)
