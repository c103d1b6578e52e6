"""Drives a running Hexis with the official Python clients. tests/interop_test.go starts it, with a scripted model."""

import json
import math
import os
import unittest
import urllib.request
from typing import Any

import httpx2
import openai
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from openapi_spec_validator import validate

URL = os.environ["HEXIS_HTTP_URL"]
BRAIN = {"Hexis-Brain": os.environ["HEXIS_BRAIN"]}


class MCP(unittest.IsolatedAsyncioTestCase):
    async def call(self, client: Client, tool: str, **arguments: object) -> dict[str, Any]:
        """The client itself checks each result against the tool's output schema."""
        result = await client.call_tool(tool, arguments)
        self.assertFalse(result.is_error, result.content)
        return dict(result.structured_content)

    async def use(self, client: Client) -> None:
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        self.assertTrue(tools["recall"] and tools["recall"].read_only_hint)
        self.assertEqual(await self.call(client, "recall", query="database"), {"memories": []})

        stored = await self.call(client, "remember", content="The project's database is MySQL")
        await self.call(client, "revise", id=stored["id"], content="The project's database is Postgres")
        self.assertIn("Postgres", (await self.call(client, "hydrate", query="which database?"))["text"])
        self.assertIn("Postgres", (await self.call(client, "recall", query="database"))["memories"][0]["content"])
        await self.call(client, "forget", id=stored["id"])

        refusal = await client.call_tool("remember", {"content": 7})
        self.assertTrue(refusal.is_error)
        self.assertTrue(isinstance(refusal.content[0], TextContent) and "content" in refusal.content[0].text)

    async def test_stdio(self) -> None:
        server = StdioServerParameters(command=os.environ["HEXIS"], args=["mcp", "-s", "stdio"], env=dict(os.environ))
        for mode in ("auto", "legacy"):
            async with Client(server, mode=mode) as client:
                await self.use(client)

    async def test_http(self) -> None:
        for mode in ("auto", "legacy"):
            async with (
                httpx2.AsyncClient(headers=BRAIN, timeout=120) as http,
                Client(streamable_http_client(f"{URL}/mcp?scope=http", http_client=http), mode=mode) as client,
            ):
                await self.use(client)


class OpenAI(unittest.TestCase):
    """The model answers with its whole prompt, or calls the first tool that it is offered."""

    def setUp(self) -> None:
        self.client = self.enterContext(openai.OpenAI(base_url=f"{URL}/v1", api_key="unused", default_headers=BRAIN))

    def test_a_later_conversation_remembers(self) -> None:
        chat = self.client.chat.completions
        chat.create(model="any", user="ada", messages=[{"role": "user", "content": "My cat is called Miso"}])
        question: list[ChatCompletionMessageParam] = [{"role": "user", "content": "What is my cat called?"}]
        chunks = list(
            chat.create(model="any", user="ada", messages=question, stream=True, stream_options={"include_usage": True})
        )
        self.assertIn("Miso", "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
        self.assertTrue(chunks[-1].usage and chunks[-1].usage.total_tokens)
        self.assertNotIn("Miso", str(chat.create(model="any", user="bo", messages=question).choices[0].message.content))

    def test_tools_pass_through(self) -> None:
        tools: list[ChatCompletionFunctionToolParam] = [{"type": "function", "function": {"name": "weather"}}]
        history: list[Any] = [{"role": "user", "content": "Is it cold?"}]
        with self.client.chat.completions.stream(model="any", user="cy", messages=history, tools=tools) as stream:
            choice = stream.get_final_completion().choices[0]
        self.assertEqual(choice.finish_reason, "tool_calls")
        (call,) = choice.message.tool_calls or []
        self.assertEqual((call.function.name, json.loads(call.function.arguments)), ("weather", {"city": "Oslo"}))

        history += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "minus four"}]
        answer = self.client.chat.completions.create(model="any", user="cy", messages=history, tools=tools)
        self.assertIn("minus four", str(answer.choices[0].message.content))

    def test_responses(self) -> None:
        responses = self.client.responses
        responses.create(model="any", user="di", input="My dog is called Bruno")
        with responses.stream(model="any", user="di", input="What is my dog called?") as stream:
            self.assertIn("Bruno", stream.get_final_response().output_text)

        tools: list[Any] = [{"type": "function", "name": "weather", "parameters": None, "strict": False}]
        history: list[Any] = [{"role": "user", "content": "Is it cold?"}]
        with responses.stream(model="any", user="di", input=history, tools=tools) as stream:
            output = stream.get_final_response().output
        (call,) = [item for item in output if item.type == "function_call"]
        history += [*output, {"type": "function_call_output", "call_id": call.call_id, "output": "minus four"}]
        self.assertIn("minus four", responses.create(model="any", user="di", input=history, tools=tools).output_text)

    def test_models_and_embeddings(self) -> None:
        self.assertIn("scripted", [model.id for model in self.client.models.list()])
        for model in self.client.models.list():
            self.assertEqual(self.client.models.retrieve(model.id), model)
        tea, drink, tyre = self.client.embeddings.create(model="any", input=["tea", "a hot drink", "a flat tyre"]).data
        self.assertLess(math.dist(tea.embedding, drink.embedding), math.dist(tea.embedding, tyre.embedding))

    def test_a_refusal_is_the_right_exception(self) -> None:
        with self.assertRaisesRegex(openai.PermissionDeniedError, "Give another id"):
            self.client.chat.completions.create(model="any", user="self", messages=[{"role": "user", "content": "Hi"}])


class OpenAPI(unittest.TestCase):
    def test_the_document_is_valid(self) -> None:
        with urllib.request.urlopen(f"{URL}/openapi.json") as response:
            validate(json.load(response))


if __name__ == "__main__":
    unittest.main(verbosity=2)
