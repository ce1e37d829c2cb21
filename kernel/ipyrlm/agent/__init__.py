"""The one loop, and what plugs into it. It knows a `Repl`, a `Model` and an event sink."""
