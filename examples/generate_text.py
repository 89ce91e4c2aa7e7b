"""Has SmolLM2-135M-Instruct answer a question: generate_text.py [QUESTION]

The first run downloads and compiles the model. Later ones find it in Graft's cache.
"""

from __future__ import annotations

import sys
import time

import transformers

import graft

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "In one sentence, what does a compiler do?"


def main() -> None:
    """Stream the answer, and say how fast it came."""
    generator = graft.Generator.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    question = " ".join(sys.argv[1:]) or QUESTION
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    )
    streamer = transformers.TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)

    print(f"> {question}")
    start = time.perf_counter()
    sequences = generator.generate(**inputs, max_new_tokens=100, streamer=streamer)
    count = sequences.shape[1] - inputs.input_ids.shape[1]
    print(f"({count} tokens in {time.perf_counter() - start:.2f} s)")


if __name__ == "__main__":
    main()
