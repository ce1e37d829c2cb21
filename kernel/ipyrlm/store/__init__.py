"""What is kept on disk: private to the user, versioned and bounded in size."""


def clear_all() -> str:
    from ipyrlm.store.child_contexts import clear_contexts
    from ipyrlm.store.journal import clear_journals
    from ipyrlm.store.reply_cache import ReplyCache

    clear_contexts()
    ReplyCache().clear()
    return f"Deleted {clear_journals()} journal(s), the recorded replies and children's contexts."
