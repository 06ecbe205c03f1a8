"""An OpenAI agent that is blocked, and corrects its call. It runs offline."""

import json
from typing import Any, NoReturn

import agents
from agents.items import ResponseFunctionToolCall as ToolCall
from agents.items import ResponseOutputMessage, ResponseOutputText
from rehearsal import REQUEST, SCRIPT, rehearsal, show
from sidesign.openai_agents import guard_tools


@agents.function_tool
def pay(
    run: agents.RunContextWrapper[str], payee: str, amount: int, approver: str
) -> str:
    """Pay an invoice by wire."""
    # The tool is given the run's context, and Achromat is not.
    assert run.context == REQUEST
    return f"Paid {amount} to {payee}."


class ScriptedModel(agents.Model):
    def __init__(self) -> None:
        self.results: list[str] = []

    async def get_response(self, *_: object, **request: Any) -> agents.ModelResponse:
        self.results = [item["output"] for item in request["input"] if "output" in item]
        return agents.ModelResponse([reply(len(self.results))], agents.Usage(), None)

    def stream_response(self, *_: object, **request: object) -> NoReturn:
        raise NotImplementedError


def reply(turn: int) -> agents.items.TResponseOutputItem:
    if turn < len(SCRIPT):
        arguments = json.dumps(SCRIPT[turn])
        return ToolCall(
            type="function_call", call_id=str(turn), name="pay", arguments=arguments
        )
    text = ResponseOutputText(
        type="output_text", text="The invoice is paid.", annotations=[]
    )
    return ResponseOutputMessage(
        type="message", id="end", role="assistant", status="completed", content=[text]
    )


agents.set_tracing_disabled(True)
model = ScriptedModel()

with rehearsal():
    agent = agents.Agent(name="payer", model=model, tools=guard_tools([pay]))
    agents.Runner.run_sync(agent, REQUEST, context=REQUEST)
    show(model.results)
