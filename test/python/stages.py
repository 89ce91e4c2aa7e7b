"""Drives the compiler's tools as an engineer would, between tracing and running."""

import re
import subprocess

from graft._support import _native_files


def run_tool(tool, text, *flags):
    """Return what a tool prints for some IR."""
    command = [_native_files.find(f"bin/{tool}"), *flags]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"status {done.returncode}: {done.stderr.decode()[:2000]}")
    return done.stdout


def get_pipeline(options):
    """Return the passes that compile with these options, as text."""
    settings = f"target={options.target} fallback={options.fallback} freeze={options.freeze}"
    settings += f" arch={options.arch}" if options.arch else ""
    settings += f" quantize={','.join(options.quantize)}" if options.quantize else ""
    tool, flag = _native_files.find("bin/graft-opt"), f"--graft-compile={settings}"
    dump = subprocess.run([tool, flag, "--dump-pass-pipeline"], input=b"", capture_output=True)
    return re.search(r"(?ms)^builtin.*^\)", dump.stderr.decode())[0].replace("\n", "")
