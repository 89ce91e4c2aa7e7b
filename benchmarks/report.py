"""Writes the figures of a benchmark run as tables and as a chart."""

from turns import compute_speedup

# Each is a heading, a contender of Graft's, and the peer that it is held against.
COMPARISONS = [
    ("eager", "graft", "eager"),
    ("Inductor, frozen", "graft", "inductor"),
    ("ONNX Runtime", "graft", "onnxruntime"),
    ("OpenVINO", "graft", "openvino"),
    ("llama.cpp", "graft", "llama.cpp"),
    ("int8, Q8_0", "graft-int8", "llama.cpp-q8"),
    ("w8a8, Q8_0", "graft-w8a8", "llama.cpp-q8"),
    ("int4, Q4_0", "graft-int4", "llama.cpp-q4"),
    ("w8a8, ONNX Runtime int8", "graft-w8a8", "onnxruntime-int8"),
    ("AVX2, ONNX Runtime", "graft-avx2", "onnxruntime"),
    ("unfrozen, Inductor", "graft-unfrozen", "inductor-unfrozen"),
    ("dynamic, Inductor", "graft-dynamic", "inductor-dynamic"),
]


def compare(figures):
    """Return how many times as fast as each peer Graft is."""
    return {
        heading: compute_speedup(figures[own]["rounds_ms"], figures[peer]["rounds_ms"])
        for heading, own, peer in COMPARISONS
        if own in figures and peer in figures
    }


def format_table(rows):
    """`rows` has, for each case, a number for some of the columns."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["", *columns], ["---", *["---:"] * len(columns)]]
    for name, row in rows.items():
        lines.append([name, *(f"{row[x]:#.3g}".rstrip(".") if x in row else "" for x in columns)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def format_text(results):
    times, ceilings = results["latency"], results["ceilings"].values()

    def collect(key, names=None):
        return {
            case: {name: each[key] for name, each in figures.items() if name in (names or [name])}
            for case, figures in times.items()
        }

    def span(key):
        rates = [each[key] for each in ceilings]
        return f"{min(rates):.0f} to {max(rates):.0f}"

    sections = {
        "Milliseconds for a call": collect("median_ms"),
        "Times as fast as": {case: compare(figures) for case, figures in times.items()},
        "Seconds from a model to its first result": collect(
            "first_result_s", ("graft", "inductor")
        ),
        "Compiling and holding": results["footprint"],
        "Seconds to compile, by layers": results["scaling"] and {"decoder": results["scaling"]},
    }
    head = f"{results['machine']}: {span('gflop_s')} GFLOP/s, {span('gb_s')} GB/s\n"
    return head + "".join(f"\n{x}\n\n{format_table(rows)}" for x, rows in sections.items() if rows)


def draw_chart(results, path):
    from matplotlib.figure import Figure

    ratios = {case: compare(figures) for case, figures in results["latency"].items()}
    peers = [heading for heading, own, _ in COMPARISONS if own == "graft"]
    figure = Figure(figsize=(7, 1.2 + 0.65 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    for number, peer in enumerate(peers):
        bars = {at + 0.17 * number: x[peer] for at, x in enumerate(ratios.values()) if peer in x}
        if bars:
            drawn = axes.barh(list(bars), list(bars.values()), 0.17, label=peer)
            axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks([at + 0.25 for at in range(len(ratios))], list(ratios))
    axes.invert_yaxis()
    axes.set_xlabel("Graft's speed, as a multiple of the peer's")
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})
