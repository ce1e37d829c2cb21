"""Zip and tar files, which are read as folders: a file in one is at `bundle.zip/var/app.log`."""
