"""The real `language_tool_python`, and the OpenAPI document, against a running server.

python tests/clients/apis.py target/debug/emend
"""

import json
import os
import sys
from http.client import HTTPConnection
from typing import Any

import jsonschema
import openapi_spec_validator
from language_tool_python import LanguageTool
from language_tool_python.exceptions import LanguageToolError

from harness import serving

KEY = "s3cret"


def allow_only(address: str) -> None:
    """Without a server the client would download one, so nothing else is left within its reach."""
    host, port = address.split(":")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        assert event != "subprocess.Popen", arguments
        assert event != "socket.getaddrinfo" or arguments[0] == host, arguments
        assert event != "socket.connect" or arguments[1] == (host, int(port)), arguments

    os.environ["no_proxy"] = "*"
    sys.addaudithook(audit)


def client(url: str) -> Any:
    return LanguageTool("en-US", remote_server=url, host="127.0.0.1")


def the_client_corrects_after_emoji(address: str) -> None:
    with client(f"http://anyone:{KEY}@{address}") as tool:
        layout = "🎈🎈 She {} apple. 🙂 The cat wants {}.\r\n\r\nWe need {} book today. 🙂"
        text = layout.format("like a", "egg", "the the")
        fixed = layout.format("likes an", "an egg", "the")
        assert tool.correct(text) == fixed, tool.correct(text)
        for match in tool.check(text):
            assert match.message
            assert match.matched_text == text[match.offset : match.offset + match.error_length]
            tool.disabled_rules.add(match.rule_id)
        assert tool.correct(text) == text


def the_client_shows_a_refusal(address: str) -> None:
    with client(f"http://{address}") as tool:
        try:
            tool.check("He see a dog.")
        except LanguageToolError as error:
            assert "API key" in str(error)
        else:
            raise AssertionError("it was answered without the key")


def the_answers_fit_the_openapi_document(address: str) -> None:
    connection = HTTPConnection(address)

    def call(method: str, path: str, body: object) -> tuple[int, str, bytes]:
        data = None if body is None else json.dumps(body)
        connection.request(method, path, data, {"Authorization": f"Bearer {KEY}"})
        response = connection.getresponse()
        return response.status, response.headers.get_content_type(), response.read()

    document = json.loads(call("GET", "/openapi.json", None)[2])
    openapi_spec_validator.validate(document)
    components = document["components"]

    def fits(value: object, content: Any) -> bool:
        schema = {**content["schema"], "components": components}
        return bool(jsonschema.Draft202012Validator(schema).is_valid(value))

    text = "He see a dog. Das ist nicht mein Hund und ich auch nicht."
    calls: list[tuple[str, object]] = [
        ("/v1/correct", {"text": text}),
        ("/v1/correct", {"text": text, "types": True}),
        ("/v1/correct", {"text": text, "format": "svg"}),
        ("/v1/parse", {"text": text, "error_labels": False}),
        ("/v1/parse", {"text": text, "format": "conllu"}),
        ("/v1/parse", {"text": text, "format": "svg"}),
        ("/v1/parse", {"text": text, "format": "png"}),
        ("/health", None),
        ("/metrics", None),
    ]
    assert {path for path, _ in calls} == set(document["paths"])
    for path, body in calls:
        [(method, operation)] = document["paths"][path].items()
        status, media_type, answer = call(method.upper(), path, body)
        is_valid = body is None or fits(
            body, operation["requestBody"]["content"]["application/json"]
        )
        assert status == (200 if is_valid else 400), (path, body, answer)
        response = operation["responses"]["200"] if is_valid else components["responses"]["Refusal"]
        value = json.loads(answer) if media_type == "application/json" else answer.decode()
        assert fits(value, response["content"][media_type]), (path, value)
    connection.close()


def main() -> None:
    with serving(KEY) as address:
        allow_only(address)
        for test in [
            the_client_corrects_after_emoji,
            the_client_shows_a_refusal,
            the_answers_fit_the_openapi_document,
        ]:
            test(address)
            print(f"{test.__name__} ... ok")


if __name__ == "__main__":
    main()
