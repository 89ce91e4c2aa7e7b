"""graft-chat: talks with a language model in a terminal."""

from __future__ import annotations

import argparse
import contextlib
import signal
import sys
from collections.abc import Iterator
from typing import Any

from graft._generation._generator import Generator, require_transformers
from graft._support._errors import GraftError

_INTERRUPTED = 128 + signal.SIGINT


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="graft-chat",
        description="Chat with a transformers model, a line at a time. Ctrl-C stops a reply, and "
        "Ctrl-D ends. A model with no chat template answers or continues each line by itself.",
    )
    parser.add_argument("model", help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("--system", help="the system prompt")
    parser.add_argument("--max-length", type=int, help="the most tokens in the conversation")
    parser.add_argument("--max-new-tokens", type=int, default=512, help="the most in one reply")
    parser.add_argument("--temperature", type=float, help="0 is greedy; the model's by default")
    parser.add_argument("--quantize", metavar="SCHEME", help="for all modules, such as int8")
    parser.add_argument("--target", help="cpu, the default, or cuda")
    return parser.parse_args()


def _read_lines() -> Iterator[str]:
    if sys.stdin.isatty():
        import readline  # noqa: F401 - it gives `input` editing and history
    with contextlib.suppress(EOFError):
        while True:
            line = input("> " if sys.stdin.isatty() else "").lstrip("\ufeff").rstrip("\r")
            if line.strip():
                yield line


class _Chat:
    def __init__(self, options: argparse.Namespace) -> None:
        import transformers

        self._streamer = transformers.TextStreamer
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                options.model, trust_remote_code=False
            )
        except (ImportError, OSError, ValueError) as error:
            raise GraftError(f"cannot load the tokenizer of '{options.model}': {error}") from error
        if options.system and not self._tokenizer.chat_template:
            raise GraftError(f"'{options.model}' has no chat template, so it takes no --system")
        settings = {
            "max_length": options.max_length,
            "target": options.target,
            "quantize": options.quantize and {"**": options.quantize},
        }
        given = {name: value for name, value in settings.items() if value is not None}
        self._generator = Generator.from_pretrained(options.model, **given)
        self._system = [{"role": "system", "content": options.system}] if options.system else []
        self._turns: list[dict[str, str]] = []
        self._most = options.max_new_tokens
        self._sampling: dict[str, Any] = {}
        if options.temperature is not None:
            self._sampling = {"do_sample": False}
        if options.temperature:
            self._sampling = {"do_sample": True, "temperature": options.temperature}

    def _encode(self, line: str) -> Any:
        """Leave out the oldest turns, until there is room for a reply."""
        if not self._tokenizer.chat_template:
            return self._tokenizer(line, return_tensors="pt")
        capacity = self._generator.max_length
        while True:
            messages = [*self._system, *self._turns, {"role": "user", "content": line}]
            inputs = self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            room = capacity - inputs.input_ids.shape[1]
            if room >= min(self._most, capacity // 4) or not self._turns:
                return inputs
            del self._turns[:2]

    def answer(self, line: str) -> None:
        inputs = self._encode(line)
        length = inputs.input_ids.shape[1]
        sequences = self._generator.generate(
            inputs.input_ids,
            attention_mask=inputs.attention_mask,
            max_new_tokens=max(min(self._most, self._generator.max_length - length), 1),
            max_length=None,
            streamer=self._streamer(self._tokenizer, skip_prompt=True, skip_special_tokens=True),
            **self._sampling,
        )
        reply = self._tokenizer.decode(sequences[0, length:], skip_special_tokens=True)
        self._turns += [{"role": "user", "content": line}, {"role": "assistant", "content": reply}]


def _converse(chat: _Chat) -> None:
    for line in _read_lines():
        try:
            line.encode()
            chat.answer(line)
        except KeyboardInterrupt:
            print()
        except (GraftError, UnicodeError) as error:
            if not sys.stdin.isatty():
                raise
            print(f"graft-chat: error: {error}", file=sys.stderr)


def main() -> None:
    """Run the command."""
    options = _parse()
    try:
        require_transformers()
        if options.max_new_tokens < 1:
            raise GraftError("--max-new-tokens must be at least 1")
        _converse(_Chat(options))
    except GraftError as error:
        sys.exit(f"graft-chat: error: {error}")
    except UnicodeError as error:
        sys.exit(f"graft-chat: error: the text does not fit the terminal's encoding: {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
