"""Repositories: the files of one commit or of a working tree, read without running git.

A `Tree` lists files and reads their bytes. `FileTexts` holds them as text, in cached shards. A
`Repo` is a selection of those files, and a `View` a selection of their lines.
"""
