"""Values, events, errors and Protocols. Nothing here does I/O or imports a heavy library."""
