"""Runs models on the CPU beside Graft's peers, and writes results.json, tables and a chart.

LLAMA_LIB names a libllama.so that was built for this processor. Without it, one is built once.
The zoo takes about half an hour, most of it in Inductor's compiler.
"""

import argparse
import json
import platform
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "reference"))

import catalog
import ceilings
import footprint
import latency
import llama
import report
from contenders import CONTENDERS
from latency import Case

DECODER = "smollm2-135m"
# Those that are timed with int8 activations too.
ENCODERS = ("minilm", "bert-base")
PARTS = ["zoo", "sizes", "footprint"]
OTHER_SIZES = [
    Case("minilm", (("seq", 23),)),
    Case("minilm", (("seq", 500),)),
    Case("minilm", (("batch", 8),)),
    Case("resnet50", (("batch", 8),)),
    Case(DECODER, (("batch", 8),)),
]


def choose_contenders(case, only):
    names = only or [name for name in CONTENDERS if name != "graft-backend"]
    if case.options:
        names = [name for name in names if name in ("onnxruntime", "openvino", "graft")]
    if case.model != DECODER:
        names = [name for name in names if not name.startswith("llama.cpp")]
    is_left_out = {
        "graft-int8": case.model != DECODER,
        "graft-int4": case.model != DECODER,
        "graft-w8a8": case.model not in (DECODER, *ENCODERS),
        "onnxruntime-int8": case.model not in ENCODERS,
        "graft-avx2": platform.machine() != "x86_64",
    }
    return [name for name in names if not is_left_out.get(name)]


def describe_machine(threads):
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{found[1] if found else platform.machine()}, {threads} threads"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    catalog.add_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="eager always runs")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--out", type=Path, default=Path("out/bench"))
    return parser.parse_args()


def main():
    options = parse_arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    chosen = catalog.get_chosen(options)
    zoo = [Case(name) for name in chosen]
    if any("llama.cpp" in name for case in zoo for name in choose_contenders(case, options.only)):
        llama.check_build()
    others = [case for case in OTHER_SIZES if case.model in chosen]
    results = {"machine": describe_machine(options.threads), "latency": {}, "footprint": {}}
    results |= {"scaling": {}, "ceilings": {"start": ceilings.measure(options.threads)}}

    def save():
        (options.out / "results.json").write_text(json.dumps(results, indent=1))
        (options.out / "tables.md").write_text(report.format_text(results))

    for case in zoo * ("zoo" in options.parts) + others * ("sizes" in options.parts):
        print(f"timing {case}", file=sys.stderr)
        names = choose_contenders(case, options.only)
        results["latency"][str(case)] = latency.measure(
            case, names, options.threads, options.rounds
        )
        results["ceilings"][str(case)] = ceilings.measure(options.threads)
        save()
    if "footprint" in options.parts:
        results["footprint"] = {str(case): footprint.measure(case) for case in zoo}
        results["scaling"] = footprint.measure_scaling()
    save()
    report.draw_chart(results, options.out / "chart.svg")
    print(report.format_text(results))


if __name__ == "__main__":
    main()
