"""`ipyrlm doctor`: what is set, where it came from, and what would fail."""

import asyncio
import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager

from ipyrlm import models, sandbox
from ipyrlm.cli.terminal import EXIT_ERROR
from ipyrlm.core.folders import cache_folder, state_folder
from ipyrlm.core.settings import Settings
from ipyrlm.harness.model_choice import key_in_environment, model_name
from ipyrlm.models.local.weights import describe_weights
from ipyrlm.store import settings_layers


def doctor(options: Namespace) -> int:
    given = {"model": options.model} if options.model else {}
    resolved = settings_layers.resolve(Path.cwd(), os.environ, ("--model", given))
    settings, name = resolved.settings, model_name(resolved.settings)
    # Raises at a bad name or URL.
    models.open_model(name, base_url=settings.base_url, entries=settings.providers)
    key, key_is_fine = _key(settings)
    if options.call:
        from ipyrlm.cli.trial_call import trial_call

        print(*resolved.warnings, _rows({"model": name, "key": key}), sep="\n", flush=True)
        shown = asyncio.run(trial_call(resolved))
        print(_rows(shown))
        return EXIT_ERROR if "problem" in shown else 0
    kernels = [name for name in KernelSpecManager().find_kernel_specs() if name.startswith("rlm")]
    unconfined = sandbox.unavailable()
    facts = {
        "ipyrlm": f"{version('ipyrlm')} on {sys.executable}",
        "model": name,
        "weights": describe_weights(name.removeprefix("local/")),
        "key": key,
        "kernels": ", ".join(sorted(kernels)) or "none found: run `ipyrlm install`",
        "JupyterLab": version("jupyterlab") if find_spec("jupyterlab") else "not installed",
        "confinement": f"unavailable: {unconfined}" if unconfined else "Landlock and seccomp",
        "user's settings": str(settings_layers.user_file()),
        "project's settings": str(settings_layers.project_file(Path.cwd()) or "none"),
        "cache": str(cache_folder()),
        "journals": str(state_folder() / "journals"),
    }
    print(f"{_rows(facts)}\n\n{resolved.table()}")
    return 0 if key_is_fine else EXIT_ERROR


def _rows(facts: Mapping[str, str | None]) -> str:
    return "\n".join(f"{name:<21} {fact}" for name, fact in facts.items() if fact)


def _key(settings: Settings) -> tuple[str, bool]:
    """Where the key comes from, and whether the model can be called with that."""
    name = model_name(settings)
    variable = models.key_variable(name, settings.providers)
    if found := key_in_environment(settings, os.environ):
        return f"from {found}", True
    if variable and not models.is_default_endpoint(name, settings.base_url, settings.providers):
        return "none is sent to base_url (set IPYRLM_API_KEY, or send_key_to_base_url)", True
    return (f"missing: set {variable}", False) if variable else ("none needed", True)
