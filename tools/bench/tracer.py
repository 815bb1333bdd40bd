"""`tracer.py OUTPUT PROGRAM ARGUMENT...` runs a program on x86-64 Linux, and lists the functions that it calls.

It finds them in PROGRAM.map, which the linker wrote, and appends a line with the crate and the symbol of each. Every
function starts with a breakpoint, which is taken out at its first call. A sampling profiler would miss those that run
only once, and the host cannot run under valgrind.
"""

from __future__ import annotations

import ctypes
import os
import re
import signal
import sys
from pathlib import Path

TRACE_ME, PEEK_USER, POKE_USER, CONTINUE, SET_OPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_THREADS, KILL_ON_EXIT = 0x8, 0x100000
ALL_THREADS = 0x40000000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = b"\xcc"

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


def functions(program: str) -> dict[int, str]:
    """By their address in the file."""
    section = r"^ *(\w+) +\w+ +[1-9a-f]\w* +\d+ +.*/(\w+)-[0-9a-f]{16}\.[^/\n]*:\(\.text\.(?:unlikely\.)?(\S+)\)$"
    found = re.findall(section, Path(f"{program}.map").read_text(), re.MULTILINE)
    return {int(address, 16): f"{crate} {symbol}" for address, crate, symbol in found}


def main(output: str, program: str, *arguments: str) -> None:
    names = functions(program)
    pid = os.fork()
    if pid == 0:
        ptrace(TRACE_ME, 0, 0, 0)
        os.execv(program, [program, *arguments])
    os.waitpid(pid, 0)
    ptrace(SET_OPTIONS, pid, 0, FOLLOW_THREADS | KILL_ON_EXIT)
    base = int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)
    memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
    originals = {address: os.pread(memory, 1, base + address) for address in names}
    for address in names:
        os.pwrite(memory, BREAKPOINT, base + address)

    ptrace(CONTINUE, pid, 0, 0)
    with open(output, "a", buffering=1) as called:
        while True:
            thread, status = os.waitpid(-1, ALL_THREADS)
            if not os.WIFSTOPPED(status):
                if thread == pid:
                    return
                continue
            stopped_by = os.WSTOPSIG(status)
            address = ptrace(PEEK_USER, thread, INSTRUCTION_POINTER, 0) - len(BREAKPOINT) - base
            if stopped_by == signal.SIGTRAP and address in names:
                print(names[address], file=called)
                os.pwrite(memory, originals[address], base + address)
                ptrace(POKE_USER, thread, INSTRUCTION_POINTER, base + address)
            ptrace(CONTINUE, thread, 0, 0 if stopped_by in (signal.SIGTRAP, signal.SIGSTOP) else stopped_by)


if __name__ == "__main__":
    main(*sys.argv[1:])
