"""Classic BPF for seccomp: rules in, a program out.

A rule is a list of instructions that ends in a verdict on every path. Rules nest, so no jump goes
further than the end of the rule it is in.
"""

import struct
from collections.abc import Iterable, Mapping

Rule = list[tuple[int, int, int, int]]  # Operation, skip if true, skip if false, operand.

LOAD, AND, JUMP_EQUAL, JUMP_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06

# Offsets in struct seccomp_data
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16

RET_ALLOW, RET_ERRNO = 0x7FFF0000, 0x00050000
ALL_BITS = 0xFFFFFFFF
ALLOW: Rule = [(RETURN, 0, 0, RET_ALLOW)]


def fail(error_number: int) -> Rule:
    return [(RETURN, 0, 0, RET_ERRNO | error_number)]


def argument(index: int, *, high: bool = False) -> int:
    """Half of an argument. For an `int`, Linux too looks at the low half only."""
    return ARGUMENTS + 8 * index + 4 * high


def when(
    field: int, values: Iterable[int], then: Rule, otherwise: Rule, *, mask: int = ALL_BITS
) -> Rule:
    """`then` if the masked field is one of `values`."""
    options = list(values)
    tests = [
        (JUMP_EQUAL, len(options) - position + len(otherwise), 0, value)
        for position, value in enumerate(options, start=1)
    ]
    return [(LOAD, 0, 0, field), (AND, 0, 0, mask), *tests, *otherwise, *then]


def when_null(index: int, then: Rule, otherwise: Rule) -> Rule:
    high_half = when(argument(index, high=True), [0], then, otherwise)
    return when(argument(index), [0], high_half, otherwise)


def by_number(rules: Mapping[int, Rule], otherwise: Rule) -> Rule:
    program = [(LOAD, 0, 0, NUMBER)]
    for number, rule in rules.items():
        program += [(JUMP_EQUAL, 0, len(rule), number), *rule]
    return program + otherwise


def from_number(first: int, then: Rule, otherwise: Rule) -> Rule:
    return [(LOAD, 0, 0, NUMBER), (JUMP_AT_LEAST, 0, len(then), first), *then, *otherwise]


def assemble(rule: Rule) -> bytes:
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in rule)
