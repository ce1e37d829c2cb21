"""Which definitions a call may reach where the resolver could not follow it."""

from ipyrlm.sources.repos.calls.resolver import Resolver
from ipyrlm.sources.repos.calls.scopes import Defined, Definition, Scope, Site
from ipyrlm.sources.repos.calls.values import CONSTRUCTORS, Guess, Outside, Override, Value
from ipyrlm.sources.repos.graph.imports import family_of


def may_reach(resolver: Resolver, site: Site, value: Value, target: Definition) -> bool:
    symbol, family = target.symbol, family_of(target.path)
    if not isinstance(value, Guess | Override) or family != family_of(site.scope.path):
        return False
    is_constructor = symbol.name == CONSTRUCTORS.get(family, symbol.parent)
    if value.word != (
        symbol.parent if is_constructor and value.word != symbol.name else symbol.name
    ):
        return False
    if family == "java" and site.arity is not None:
        scope = resolver.program.scope(target)
        if scope and scope.arity not in (None, site.arity):
            return False
    if isinstance(value, Override):
        is_method = symbol.kind == "method" and not is_constructor
        return is_method and _overrides(resolver, target, value.of)
    if symbol.kind == "function" and target.path != site.scope.path:
        is_static = family == "c" and symbol.signature.startswith("static ")
        if is_static or (symbol.parent and family == "python"):
            return False
    if value.is_method:  # JavaScript makes methods by assigning functions.
        return family == "js" or (symbol.parent is not None and symbol.kind != "function")
    return symbol.kind != "method" or is_constructor or family in ("java", "c", "rust")


def _overrides(resolver: Resolver, method: Definition, base: Scope) -> bool:
    """Whether a subtype of `base` has this method, by descent or by having all its methods."""
    is_structural = _is_structural(resolver, base)
    if family_of(base.path) in ("go", "rust") and not is_structural:
        return False
    scope = resolver.program.scope(method)
    owners = resolver.values(scope.owner) if scope and scope.owner else ()
    needed = [word for word, bound in base.bindings.items() if isinstance(bound[0].value, Defined)]
    for owner in (each for each in owners if isinstance(each, Scope)):
        lineages = [resolver.lineage(each) for each in (owner, *_heirs(resolver, owner))]
        later = (each for line in lineages for each in line[line.index(owner) + 1 :])
        ancestors = [each for each in later if isinstance(each, Scope)]
        # They are compared by place, because `references` reads a file a second time.
        if (base.path, base.start) in ((each.path, each.start) for each in ancestors):
            return True
        if is_structural and all(resolver.has_member(owner, word) for word in needed):
            return True
    return False


def _heirs(resolver: Resolver, mixin: Scope) -> list[Scope]:
    """The classes that have it among several bases, so that it may override another of those."""
    if not mixin.definition or family_of(mixin.path) != "python":
        return []
    files = resolver.program.files(resolver.program.mixed_in.get(mixin.definition.symbol.name, []))
    classes = (scope for file in files for scope in file.scopes.values() if len(scope.bases) > 1)
    return [scope for scope in classes if mixin in resolver.lineage(scope)]


def _is_structural(resolver: Resolver, of: Scope) -> bool:
    if of.definition and of.definition.symbol.kind in ("interface", "type"):
        family = family_of(of.path)
        return family == "js" or (family != "java" and of.definition.symbol.kind == "interface")
    bases = (value for base in of.bases for value in resolver.instances(base))
    return any(isinstance(base, Outside) and base.word == "Protocol" for base in bases)
