"""The pipe, the functions that cells call, handles, the worker and its confinement."""
