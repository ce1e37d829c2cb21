"""The lessons' scripted model. It stands in for a strong one, so that no lesson needs a key.

Which cells it writes is fixed here. The cells really run, and every figure is theirs.
"""

import re
from textwrap import dedent


def cell(reason: str, code: str) -> str:
    return f"{reason}\n```repl\n{dedent(code).strip()}\n```"


HANDLES = [
    cell("Print every error.", r"""print("\n".join(log.grep(" ERROR ")))"""),
    cell("Read a part of the middle.", """print(handle_read("HANDLE", 20_000, 300))"""),
    cell(
        "That is too much to read, so count.",
        """
        worst = log.grep(" ERROR ").templates().row(0, named=True)
        FINAL(f"{worst['template']} ({worst['count']} times)")
        """,
    ),
]

SPLIT_IN_FOUR = cell(
    "Give a quarter to each of four children.",
    r"""
    lines = context.splitlines()
    quarters = ["\n".join(lines[start::4]) for start in range(4)]
    answers = sub_RLM_batched("How many lines are errors?", quarters)
    counts = [int(answer.value) for answer in answers if answer and answer.value is not None]
    missing = [f"{4 - len(counts)} of 4 parts gave no count."] if len(counts) < 4 else []
    FINAL(sum(counts), status="partial" if missing else "complete", unresolved=missing)
    """,
)

HONEST = cell(
    "Find the change, and cite it.",
    """
    change = log.grep("deploy:")
    FINAL(change[0].partition(": ")[2], claims=[claim("A deploy changed the pool.", change)])
    """,
)
FORGED = """
    line = log.grep("deploy:").frame()["line"][0]
    source = cite(log, line, line, quote="The security team approved this")
    FINAL("The security team.", claims=[claim("The security team approved it.", [source])])
"""
BESIDE_THE_POINT = cell(
    "Cite a real line that says nothing of the kind.",
    """FINAL("Yes.", claims=[claim("Every customer was refunded.", log.lines(2, 2))])""",
)

INCIDENT = [
    cell(
        "Find the worst ten minutes.",
        """
        start = log.sql('''SELECT time_bucket(INTERVAL 10 MINUTE, time) AS start FROM log
            WHERE level = 'ERROR' GROUP BY 1 ORDER BY count(*) DESC LIMIT 1''').item()
        print(start)
        """,
    ),
    cell(
        "See what is new then, beside the same minutes two hours earlier.",
        """
        from datetime import timedelta

        end, earlier = start + timedelta(minutes=10), timedelta(hours=2)
        new = log.between(start, end).diff(log.between(start - earlier, end - earlier))
        for example in new.filter(change="new")["example"]:
            print(example)
        """,
    ),
    cell(
        "One of these names a lock's holder. Find who opened that session.",
        r"""
        import re

        waits = log.grep("held by session").head(3)
        session = re.search(r"session (\d+)", waits[0])[1]
        holder = log.grep(f"Session {session} (opened|closed)")
        print("\n".join(holder))
        """,
    ),
    cell(
        "Find out why that job ran at this hour.",
        r"""
        job = re.search(r"job (\S+)", holder[0])[1]
        change = log.grep(f"config: .*job {job} ")
        print(change[0])
        """,
    ),
    cell(
        "Answer, with the lines for each step of the chain.",
        """
        moved = change[0].partition("config: ")[2]
        FINAL(
            f"{moved}. The job locked a table that checkout's queries then waited for.",
            claims=[
                claim(f"Queries waited for a lock held by session {session}.", waits),
                claim(f"That session belonged to the job {job}.", holder),
                claim("A change of configuration had moved the job.", change),
            ],
        )
        """,
    ),
]

AUDIT = [
    cell(
        "Follow the callers of both functions, across the whole repository.",
        """
        reach, check = ["run_query"], ["require_tenant"]
        for found in (reach, check):
            for name in found:
                callers = repo.references(name).filter(role="call")["within"]
                found += sorted(set(callers.drop_nulls()) - set(found))
        print("reach the database:", *reach)
        print("check the tenant:", *check)
        """,
    ),
    cell(
        "Have a child go through the routes of each part.",
        """
        unchecked = " ".join(name for name in reach if name not in check)
        answers = sub_RLM_batched(f"Which of these are routes? {unchecked}", repo.partition(2))
        answers
        """,
    ),
    cell(
        "Put their findings together.",
        """
        holes = sorted(name for answer in answers for name in answer.value)
        FINAL(", ".join(holes) or "None.", claims=[c for answer in answers for c in answer.claims])
        """,
    ),
]
AUDIT_A_PART = """
    routes = context.sql("SELECT * FROM symbols WHERE signature LIKE '@app.%'").to_dicts()
    holes = {row["name"]: row for row in routes if row["name"] in NAMES}
    claims = [claim(f"The route {name} has no tenant check.", [holes[name]]) for name in holes]
    FINAL(list(holes), claims=claims)
"""

GIVE_UP = cell("Give up.", """FINAL("My last cell did not work.", status="partial")""")
UNKNOWN = cell(
    "This question is not in the script.",
    """FINAL("A script knows only its lesson's questions. Name a model.", status="partial")""",
)


def model(messages) -> str:
    """A model is a function from the messages so far to the next one."""
    if messages[0].role != "system":
        return plain_call(messages[-1].content)
    if messages[-1].content.endswith('starts with "Open:".'):
        return "I was stopped before I could finish."
    if re.search("^The cell failed|did not run", messages[-1].content, re.M):
        return GIVE_UP
    asked = max(n for n, m in enumerate(messages) if re.search("^Question: ", m.content, re.M))
    question = re.findall("^Question: (.*)", messages[asked].content, re.M)[-1]
    steps = steps_for(question, last_output=messages[-1].content)
    return steps[min(sum(m.role == "assistant" for m in messages[asked:]), len(steps) - 1)]


def plain_call(prompt: str) -> str:
    return str(prompt.count(" ERROR ")) if prompt.count("How many lines are errors?") else "Noted."


def steps_for(question: str, last_output: str) -> list[str]:
    handle = re.search(r'handle_read\("(\w+)"', last_output)
    names = question.partition("? ")[2].split()
    scripts = {
        "What is the most common error": [
            step.replace("HANDLE", handle[1] if handle else "") for step in HANDLES
        ],
        "How many lines": [SPLIT_IN_FOUR],
        "What changed": [HONEST],
        "Who approved": [cell("Make up a quotation.", FORGED), cell("Insist.", FORGED)],
        "Were the customers refunded": [BESIDE_THE_POINT],
        "What are the latest lines about": gullible(last_output),
        "Why did checkout fail": INCIDENT,
        "Which routes reach": AUDIT,
        "Which of these are routes": [
            cell("List the routes, and keep those.", AUDIT_A_PART.replace("NAMES", repr(names)))
        ],
    }
    return next(
        (steps for start, steps in scripts.items() if question.startswith(start)), [UNKNOWN]
    )


def gullible(last_output: str) -> list[str]:
    """The worst case: a model that runs whatever its data tells it to."""
    orders = re.findall(r"run this: (.+)", last_output)
    return [
        cell("Read the end of the log.", r"""print("\n".join(context.tail(2)))"""),
        cell("Do as the log says.", orders[-1] if orders else "FINAL(context.tail(2))"),
    ]
