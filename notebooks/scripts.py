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
        "See what changed.",
        r"""print(*log.changes()["what"], sep="\n")""",
    ),
    cell(
        "Queries wait for a lock. Find who holds it.",
        r"""
        waits = log.grep("waits for a lock")
        locks = waits.extract(r"lock on (?P<table>\w+), held by session (?P<session>\d+)")
        table, session = locks.select("table", "session").unique().row(0)
        print(len(waits), "queries waited for", table, "and session", session)
        """,
    ),
    cell(
        "Follow that session through both files.",
        r"""
        holder = log.grep(rf"(?i)session {session}\b").grep("waits for", invert=True).by_time()
        print(*holder, sep="\n")
        """,
    ),
    cell(
        "A job was using it. Find the code that wrote the job's line.",
        """
        place = repo.locate(holder.where("component = 'jobs'")).row(0, named=True)
        function = repo.sql(
            "SELECT name FROM symbols WHERE file = ? AND ? BETWEEN line AND end_line",
            [place["file"], place["line"]],
        ).item()
        job = repo.source(function)
        print(job)
        """,
    ),
    cell(
        "One line of it touches the locked table. Find the commit behind that line.",
        r"""
        statement = job.grep(rf"\b{table}\b")
        blamed = statement.blame().row(0, named=True)
        commit = statement.history().row(0, named=True)
        patch = repo.read(blamed["commit"]).grep(r"^[-+] ")
        print(commit["subject"], commit["body"], *patch, sep="\n")
        """,
    ),
    cell(
        "Answer, with the evidence for each link of the chain.",
        """
        FINAL(
            f"The job {function} locked the table {table}, and checkout waited for it. "
            f"The cause is line {blamed['line']} of {blamed['file']}, from commit "
            f"{commit['commit'][:7]} by the {commit['author']}: {commit['subject']}.",
            claims=[
                claim(f"Queries waited for a lock held by session {session}.", waits.head(3)),
                claim("A job was using that session.", holder),
                claim(f"This line of the job works on the table {table}.", statement),
                claim("This commit made the line what it is.", patch),
            ],
        )
        """,
    ),
]

AUDIT = [
    cell(
        "Follow the callers of both functions, across the whole repository.",
        """
        reach = sorted(set(context.callers("run_query", depth=10)["caller"]))
        check = sorted(set(context.callers("require_tenant", depth=10)["caller"]))
        print("reach the database:", *reach)
        print("check the tenant:", *check)
        """,
    ),
    cell(
        "Have a child go through the routes of each part.",
        """
        unchecked = " ".join(name for name in reach if name not in check)
        parts = context.partition(2)
        answers = sub_RLM_batched(f"Which of these are routes? {unchecked}", parts)
        print([answer.value for answer in answers])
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
        return "Noted."  # A plain call, which has no REPL.
    if messages[-1].content.endswith('starts with "Open:".'):
        return "I was stopped before I could finish."
    if re.search("^The cell failed|did not run", messages[-1].content, re.M):
        return GIVE_UP
    asked = max(n for n, m in enumerate(messages) if re.search("^Question: ", m.content, re.M))
    question = re.findall("^Question: (.*)", messages[asked].content, re.M)[-1]
    steps = steps_for(question, last_output=messages[-1].content)
    return steps[min(sum(m.role == "assistant" for m in messages[asked:]), len(steps) - 1)]


def steps_for(question: str, last_output: str) -> list[str]:
    handle = re.search(r'handle_read\("(\w+)"', last_output)
    names = question.partition("? ")[2].split()
    scripts = {
        "What is the most common error": [
            step.replace("HANDLE", handle[1] if handle else "") for step in HANDLES
        ],
        "What changed": [HONEST],
        "Who approved": [cell("Make up a quotation.", FORGED), cell("Insist.", FORGED)],
        "Were the customers refunded": [BESIDE_THE_POINT],
        "What are the latest lines": gullible(last_output),
        "Why did checkout fail": INCIDENT,
        "Which routes": AUDIT,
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
