"""Write a made-up log from a script, and compute answers from a log's text."""

import random
import re
from collections import Counter
from datetime import datetime, timedelta

START = datetime(2025, 2, 3, 7, 12, 5)


def events(script, seed, hours, **pools):
    """Return the (time, text) pairs that `script` describes, in order of time.

    A line `40 text` happens about 40 times (exactly, below 10). A line `+9 text` follows the one
    above within 9 seconds, and shares its values. `<2-90>` is a random number, `{id}` a unique one,
    and `{name}` one of `pools[name]`, the earlier ones more often.
    """
    chance, stories, found = random.Random(seed), [], []
    for line in script.strip().splitlines():
        number, text = line.split(maxsplit=1)
        if not number.startswith("+"):
            stories.append([])
        stories[-1].append((int(number), text))
    ids = iter(chance.sample(range(10_000, 100_000), 10_000))
    for story in stories:
        times = story[0][0]
        for _ in range(times if times < 10 else round(times * chance.uniform(0.85, 1.15))):
            time = START + timedelta(seconds=chance.uniform(0, hours * 3600))
            values = {"id": next(ids)}
            for name, pool in pools.items():
                (values[name],) = chance.choices(pool, [1 / (n + 2) for n in range(len(pool))])
            for step, (gap, text) in enumerate(story):
                time += timedelta(seconds=chance.uniform(gap / 3, gap) if step else 0)
                text = re.sub(
                    r"<(\d+)-(\d+)>", lambda m: str(chance.randint(int(m[1]), int(m[2]))), text
                )
                found.append((time, text.format(**values)))
    return sorted(found)


def burst(script, seed, minute, minutes, **pools):
    """Like `events`, but crowded into the `minutes` that begin `minute` minutes into the log."""
    rows = events(script, seed, minutes / 60, **pools)
    return [(time + timedelta(minutes=minute), text) for time, text in rows]


def addresses(prefix, count):
    return [f"{prefix}.{n}" for n in random.Random(prefix).sample(range(100, 250), count)]


def save(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def save_log(path, layout, rows):
    """Write events through `layout`, which gets `t`, `ms` and the text's parts between ` | `."""
    lines = (
        layout.format(*text.split(" | "), t=time, ms=f"{time.microsecond // 1000:03}")
        for time, text in sorted(rows)
    )
    save(path, lines)


def read(path):
    return path.read_text().splitlines()


def grep(lines, pattern):
    return [line for line in lines if re.search(pattern, line)]


def count(lines, pattern):
    return len(grep(lines, pattern))


def values(lines, pattern):
    return [match[1] for line in lines if (match := re.search(pattern, line))]


def numbers(lines, pattern):
    return [float(value) for value in values(lines, pattern)]


def percent(lines, pattern):
    return 100 * count(lines, pattern) / len(lines)


def roughly(number):
    """An answer and its tolerance, which is one percent."""
    return number, round(number / 100, 2)


def only(items):
    (item,) = set(items)
    return item


def top(items):
    (first, most), *rest = Counter(items).most_common(2)
    assert not rest or rest[0][1] < most, "a tie"
    return first


def largest(lines, pattern):
    """The one line in which `pattern` captures the greatest number."""
    most = max(numbers(lines, pattern))
    return only(line for line in lines if numbers([line], pattern) == [most])


def clock(line):
    return re.search(r"(\d\d:\d\d:\d\d)(?![:\d])", line)[1]


def seconds(first, last):
    """The time between two lines of one day."""
    start, end = (datetime.strptime(clock(line), "%H:%M:%S") for line in (first, last))
    return (end - start).total_seconds()


def about(corpus, *questions):
    """Make records of (kind, question, answer) and (kind, question, answer, tolerance)."""
    for kind, question, answer, *tolerance in questions:
        if isinstance(answer, float):
            answer = int(answer) if answer.is_integer() else round(answer, 4)
        record = {"kind": kind, "corpus": corpus, "question": question, "answer": answer}
        yield record | ({"tolerance": tolerance[0]} if tolerance else {})


def about_logs(folder, name, *asks):
    """Make the records of functions that are each named after a log in the set `name`."""
    for ask in asks:
        corpus = f"{name}/{ask.__name__}.log"
        yield from about(corpus, *ask(read(folder / corpus)))


def about_samples(loghub, *asks):
    """Make the records of functions that are each named after the Loghub sample they ask about."""
    corpora = {path.parent.name.lower(): path for path in loghub.glob("*/*_2k.log")}
    for ask in asks:
        path = corpora[ask.__name__]
        yield from about(path.relative_to(loghub).as_posix(), *ask(read(path)))
