"""Sets the results beside the speeds that Graft aims for."""

# As multiples of Inductor's speed in reduce-overhead mode.
DECODE_TARGET, MODEL_TARGET = 3.5, 1.1
CONTENDERS = "inductor", "graft", "serial"
HEADINGS = "Inductor", "Graft", "no overlap", "speedup", "target"


def judge(result, speedup, target):
    if result["problem"]:
        return f"FAILED: {result['problem'].strip().splitlines()[-1][:60]}"
    if "skipped" in result:
        return f"skipped: {result['skipped']}"
    if speedup is None:
        return "Inductor failed" if "inductor_failure" in result else "not timed beside Inductor"
    verdict = "met" if speedup >= target else "MISSED"
    return verdict + (", but Inductor skipped CUDA graphs" if result.get("inductor_skips") else "")


def make_row(label, result, keys, target, *, is_rate=False):
    peer, own, _ = figures = [result.get(key) for key in keys]
    speedup = (own / peer if is_rate else peer / own) if peer and own else None
    cells = ["-" if x is None else f"{x:.{0 if is_rate else 3}f}" for x in figures]
    cells += ["-" if speedup is None else f"{speedup:.2f}", str(target)]
    return label, cells, judge(result, speedup, target)


def list_rows(results):
    for result in results:
        name = result["name"]
        if result["part"] in ("zoo", "wider"):
            is_decode = name.startswith("smollm2-135m ") and name.endswith(" batch 1")
            keys = [f"{each}_ms" for each in CONTENDERS]
            yield make_row(
                f"{name}, ms", result, keys, DECODE_TARGET if is_decode else MODEL_TARGET
            )
        elif result["part"] == "generation":
            for search in "greedy", "sampling":
                keys = [f"{search}_{each}_tokens_s" for each in CONTENDERS]
                label = f"{name} {search}, tokens/s"
                yield make_row(label, result, keys, DECODE_TARGET, is_rate=True)


def describe(results):
    """Yield the lines of the summary."""
    order = {"zoo": 0, "wider": 1}
    rows = list(list_rows(sorted(results, key=lambda x: (order.get(x["part"], 2), x["name"]))))
    width = max((len(label) for label, _, _ in rows), default=0)
    for label, cells, verdict in [("", HEADINGS, "")] * bool(rows) + rows:
        yield f"{label:{width}}{''.join(f'{x:>12}' for x in cells)}  {verdict}".rstrip()
    if groups := [each for each in results if each["part"] == "features"]:
        passed, tests = (sum(each.get(key, 0) for each in groups) for key in ("passed", "tests"))
        yield f"features: {passed} of {tests} tests passed"
        yield from (f"  {x['name']}: FAILED: {x['problem']}" for x in groups if x["problem"])
