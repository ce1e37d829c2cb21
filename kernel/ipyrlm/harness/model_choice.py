"""From settings to a model that is ready and priced. Keys never leave this process."""

import asyncio
import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from msgspec.structs import replace

from ipyrlm import models
from ipyrlm.budget.prices import Price, find_price
from ipyrlm.core.chat import Model, ModelInfo
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.settings import ABOUT_THE_MODEL, Settings
from ipyrlm.core.text import keys_in
from ipyrlm.rpc.protocol import Person
from ipyrlm.sandbox import dying_with_parent
from ipyrlm.store.reply_cache import ReplyCache, ReplyStore, fingerprint
from ipyrlm.store.settings_layers import Resolved


@dataclass(frozen=True)
class Choice:
    model: Model
    info: ModelInfo
    price: Price | None
    problem: ModelError | None
    """Why it cannot be called, although its recorded replies can still be replayed."""
    is_loaded: bool = True
    """False for a local model that a recording describes, since no call may be needed."""


class ModelChooser:
    def __init__(self, cache: ReplyCache) -> None:
        self.keys: set[str] = set()
        """Every key seen so far, to be cut out of whatever leaves the harness."""
        self._cache = cache
        self._typed_keys: dict[str, str] = {}
        self._open: dict[tuple[object, ...], Model] = {}
        self._said: set[str] = set()
        self._lock = asyncio.Lock()

    def remember_key(self, settings: Settings, key: str) -> str:
        """Keep a typed key for the server that is now named, and no other. Returns its address."""
        if (server := _server(settings)) is None:
            raise UsageError(
                "No key was kept, because no server is named. First name a hosted model with "
                "`%rlm model NAME`, or give its address with `%rlm config base_url URL`."
            )
        self._typed_keys[server] = key
        self.keys.add(key)
        return server

    async def choose(
        self,
        resolved: Resolved,
        environment: Mapping[str, str],
        reporter: Reporter,
        person: Person | None = None,
        recording: ReplyStore | None = None,
    ) -> Choice:
        """The model for a run. The user is told once of anything that limits it."""
        choice = await self.prepare(resolved, environment, reporter, person, recording)
        for text in [*resolved.warnings, *_caveats(choice.info, choice.price, resolved)]:
            self.say_once(text, reporter)
        return choice

    async def prepare(
        self,
        resolved: Resolved,
        environment: Mapping[str, str],
        reporter: Reporter,
        person: Person | None = None,
        recording: ReplyStore | None = None,
    ) -> Choice:
        settings = resolved.settings
        name = model_name(settings)
        self.keys |= keys_in(environment)
        variable = key_in_environment(settings, environment)
        server = _server(settings)
        key = self._typed_keys.get(server or "") or (variable and environment[variable])
        if (
            server
            and self._typed_keys
            and not key
            and models.key_variable(name, settings.providers)
        ):
            self.say_once(
                f"The key that you typed is for {' or '.join(self._typed_keys)}, so {server} "
                "gets none. `%rlm key` gives it one.",
                reporter,
            )
        store, problem = recording or self._cache, None
        remembered_as = fingerprint("model", (name, own_url(settings)), settings.window)
        model = self._model(name, settings, key, person)
        can_wait = recording is not None and name.startswith("local/")
        info = store.get(remembered_as, ModelInfo) if can_wait else None
        is_loaded = info is None
        if info is None:
            try:
                info = await self.load(model, reporter)
                store.put(remembered_as, info)
            except ModelError as error:
                if (info := store.get(remembered_as, ModelInfo)) is None:
                    raise
                problem = error
        # Only now, so that what is remembered describes the model and not this run's settings.
        info = replace(info, profile=settings.profile or info.profile)
        return Choice(model, info, find_price(info, settings), problem, is_loaded)

    async def load(self, model: Model, reporter: Reporter) -> ModelInfo:
        async with self._lock:
            with dying_with_parent():  # Loading a model takes many seconds.
                return await model.prepare(reporter)

    async def close_local_models_but(self, names: Collection[str]) -> None:
        """A local model takes gigabytes of memory, so none is kept open in case it is needed."""
        for wanted in list(self._open):
            if str(wanted[0]).startswith("local/") and wanted[0] not in names:
                await self._open.pop(wanted).close()

    def say_once(self, text: str, reporter: Reporter) -> None:
        if text not in self._said:
            self._said.add(text)
            reporter.say(text)

    def _model(
        self, name: str, settings: Settings, key: str | None, person: Person | None
    ) -> Model:
        if name == models.HUMAN:  # Not kept: it asks on behalf of one run.
            return models.open_model(name, window=settings.window, person=person)
        wanted = (name, settings.base_url, key, settings.window, repr(settings.entry_for(name)))
        if wanted not in self._open:
            self._open[wanted] = models.open_model(
                name,
                base_url=settings.base_url,
                key=key,
                window=settings.window,
                entries=settings.providers,
            )
        return self._open[wanted]


def model_name(settings: Settings) -> str:
    return settings.model or models.DEFAULT_MODEL


def most_output(settings: Settings, info: ModelInfo) -> int:
    return min(settings.max_output_tokens, info.window // 8)


def own_url(settings: Settings) -> str | None:
    """The address that the user gave for the model, as `base_url` or in its provider's entry."""
    entry = settings.entry_for(model_name(settings))
    return settings.base_url or (entry.base_url if entry else None)


def for_another_model(resolved: Resolved, name: str) -> Resolved:
    """Drop the settings that describe the root model: its window, profile, prices and URL."""
    settings = resolved.settings
    if name == model_name(settings):
        return resolved
    same_provider = name.partition("/")[0] == model_name(settings).partition("/")[0]
    settings = replace(
        settings,
        model=name,
        base_url=settings.base_url if same_provider else None,
        **dict.fromkeys(ABOUT_THE_MODEL),
    )
    return Resolved(settings, resolved.origins, resolved.warnings)


def key_in_environment(settings: Settings, environment: Mapping[str, str]) -> str | None:
    """The variable that holds the key. A provider's key goes to another URL only by a setting."""
    name, entries = model_name(settings), settings.providers
    variables = ["IPYRLM_API_KEY"]
    if settings.send_key_to_base_url or models.is_default_endpoint(
        name, settings.base_url, entries
    ):
        variables.append(models.key_variable(name, entries) or "")
    return next((variable for variable in variables if environment.get(variable)), None)


def _server(settings: Settings) -> str | None:
    """The address that a key would go to, whichever model is then asked of it."""
    provider = models.find_provider(model_name(settings), settings.providers)
    url = own_url(settings) or (
        provider and provider.endpoint.key_variable and provider.endpoint.url
    )
    return url.strip().rstrip("/") if url else None


def _caveats(info: ModelInfo, price: Price | None, resolved: Resolved) -> list[str]:
    caveats = [_unpriced(info, resolved)] if price is None else []
    if info.small and not (info.scripted or info.human):
        caveats.append(_is_small(info, resolved))
    return caveats


def _is_small(info: ModelInfo, resolved: Resolved) -> str:
    if resolved.settings.profile:
        return (
            f"{info.name} is a small model according to the `profile` setting: check what it "
            "counted. To let it do more, use `%rlm config profile capable`, or --profile."
        )
    where = " that runs on this machine" if info.name.startswith("local/") else ""
    return (
        f"{info.name} is a small model{where}: check what it counted. For a stronger one, use "
        "`%rlm model deepseek/deepseek-flash`, or --model, or IPYRLM_MODEL."
    )


def needs_a_price(resolved: Resolved) -> bool:
    """Whether a model with no price is refused, for want of a limit in tokens."""
    own_server = _is_loopback(own_url(resolved.settings)) and "max_cost" not in resolved.origins
    return "token_budget" not in resolved.origins and not own_server


def _unpriced(info: ModelInfo, resolved: Resolved) -> str:
    """Warn that no money limit can be kept, or refuse."""
    if needs_a_price(resolved):
        raise UsageError(
            f"No price is known for {info.name}, so a money limit cannot be kept. Check the name; "
            "then give --token-budget, or set price_input and price_output (USD per million)."
        )
    return (
        f"No price is known for {info.name}, so money limits do not apply to it: "
        f"a question stops at {resolved.settings.token_budget:,} tokens."
    )


def _is_loopback(url: str | None) -> bool:
    host = urlsplit(url or "").hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
