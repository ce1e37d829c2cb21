"""Printing figures beside their targets."""


def report(figures):
    """Each is what was measured, its value, and the least and most that pass. True if one fails."""
    missed = False
    for what, ours, least, most in figures:
        missed |= not (met := least <= ours <= most)
        target = f"at least {least}" if least else f"at most {most}"
        print(f"{what:<56}{ours:>8.2f}  {target:<15}{'ok' if met else 'MISSED'}", flush=True)
    return missed
