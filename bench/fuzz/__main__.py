"""Fuzz each target in turn for a fixed time. Needs atheris, which the dependency group `fuzz` holds.

An input that breaks a target's rules, or takes it over 10 seconds, is saved in the folder, and the exit
status is 1. The folder also keeps the inputs that reached new code, for the next run.
"""

import argparse
import io
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import atheris

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["relay"]):
    from bench.fuzz.targets import TARGETS


def _fuzz(name: str, folder: Path, seconds: int) -> None:
    target, corpus, words = TARGETS[name], folder / name, folder / f"{name}.dict"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    spelled = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.words.split())
    words.write_text("".join(f'"{word}"\n' for word in spelled))
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=4096", "-print_final_stats=1"]
    atheris.Setup(
        [name, str(corpus), f"-dict={words}", f"-artifact_prefix={folder}/{name}-", *limits], target.check
    )
    atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--folder", type=Path, default=Path(".cache/fuzz"))
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    if len(options.names) == 1:
        _fuzz(options.names[0], options.folder, options.seconds)
    # libFuzzer ends the process that it runs in, so each target has its own.
    failed = False
    for name in options.names or TARGETS:
        arguments = [name, f"--seconds={options.seconds}", f"--folder={options.folder}"]
        command = [sys.executable, "-m", "bench.fuzz", *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        lines = done.stdout.decode(errors="replace").splitlines()
        said = [line for line in lines if line.startswith("Done ")]
        if done.returncode:
            said = [line for line in lines if not line.startswith(("#", "INFO"))][-40:]
        print(f"{name}:", "\n".join(said), flush=True)
        failed |= done.returncode != 0
    return int(failed)


sys.exit(main())
