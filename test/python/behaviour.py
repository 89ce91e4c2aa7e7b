"""Runs the reference scenarios on a target."""

from pathlib import Path

import run_cases
import torch

import graft

CASES = run_cases.load_cases(Path(run_cases.__file__).with_name("cases.py"), only="")


def compile_checked(model):
    """Each call waits for the GPU, and so raises its own index errors, as on the CPU."""
    programs = []

    def run(*args):
        if not programs:
            programs.append(graft.compile(model, args, target="cuda"))
        result = programs[0](*(each.cuda() for each in args))
        programs[0].check()
        return result.cpu()

    return run


def check_case(name, target):
    case = CASES[name]
    # On a GPU, eager meets a bad index with an assertion that ruins the process.
    if target == "cuda" and "out_of_range" in name:
        run_cases.compare(case(compile_checked), case(lambda model: model))
    elif target == "cuda":
        # Dynamo 2.11 does not apply "with torch.device" to torch.arange.
        torch.set_default_tensor_type(torch.cuda.FloatTensor)
        try:
            run_cases.run_case(case, "graft", {"target": target})
        finally:
            torch.set_default_tensor_type(torch.FloatTensor)
    else:
        run_cases.run_case(case, "graft", {"target": target})
