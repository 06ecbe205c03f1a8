from urllib.request import Request, urlopen

CALL = b"""{"domain": "fintech", "tool": "dispatch_wire",
  "task_description": "Pay a supplier by wire", "arguments": {"amount": 1}}"""


def post(url: str, body: bytes) -> None:
    with urlopen(Request(url, body, {"Content-Type": "application/json"})) as reply:
        print(reply.read().decode())


post("https://mom.achromat.ai/api/v1/recall", CALL)
post("https://aigentsphere.ai/v0/tablet/next", b"{}")
