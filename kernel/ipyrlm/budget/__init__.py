"""Reserve before spending, settle afterwards: no limit can be passed, only reached."""
