"""The words that may follow `%rlm`: each with its arguments and what it does."""

COMMANDS = {
    "status": ("", "show the model, the limits and the sources"),
    "model": ("[PROVIDER/MODEL]", "show or change the model"),
    "key": ("", "type the model's key at a hidden prompt"),
    "config": ("[NAME VALUE]", "show every setting and its origin, or change one"),
    "cost": ("", "show tokens, cache hits and money for each node of the last run"),
    "memory": ("[save | forget ID|all]", "list, add to or delete this project's findings"),
    "vars": ("", "list the sources and the handles"),
    "context": ("[NAME…]", "show what `context` is, or bind it as a question about these would"),
    "show": ("NAME", "page through and search a source, a view or a handle"),
    "tree": ("[CHILD]", "show the last run's panel again, or save a child as a notebook"),
    "compact": ("", "shorten the conversation, to make room in the model's window"),
    "resume": ("", "take up this folder's last conversation after a restart"),
    "playbook": ("", "show the strategies and their scores"),
    "undo": (
        "[STEP|all] [--skip-changed] [--dry-run]",
        "put the files back as they were before a step",
    ),
    "rules": (
        "[allow|deny|forget KIND PATTERN]",
        "list or change this project's rules for effects",
    ),
    "reset": ("", "start a new conversation"),
    "trust": ("", "trust this project's ipyrlm.toml"),
    "clear": ("", "delete the journals and the recorded replies"),
    "help": ("", "show this list"),
}
