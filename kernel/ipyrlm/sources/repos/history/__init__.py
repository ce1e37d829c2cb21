"""Who changed what, when and why, worked out from git's objects as git itself would."""
