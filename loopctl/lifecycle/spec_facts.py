"""What both a run and `check` need to know of a loaded spec in its repository."""

from loopctl.checkouts.confinement import means_for
from loopctl.checkouts.site import overlay_dir
from loopctl.checks.runners.watch import unprotected
from loopctl.lifecycle.load_spec import LoadedSpec
from loopctl.spec.model import Spec
from loopctl.workspace.repository import Repository


def path_inside(repository: Repository, loaded: LoadedSpec) -> str | None:
    is_inside = loaded.path and loaded.path.is_relative_to(repository.root)
    return loaded.path.relative_to(repository.root).as_posix() if loaded.path and is_inside else None


def overlay_digests(repository: Repository, spec: Spec) -> dict[str, str]:
    overlays = sorted({check.overlay for check in spec.all_checks if check.overlay})
    if not overlays:
        return {}

    from loopctl.checks.overlay import overlay_digest

    return {overlay: overlay_digest(overlay_dir(repository.root, overlay)) for overlay in overlays}


def weak_spots(repository: Repository, loaded: LoadedSpec, base: str) -> list[str]:
    """Where the checks protect less than the user may think."""
    unknown_runners = (unprotected(check, repository.root) for check in loaded.spec.all_checks)
    return [*leaks(repository, loaded, base), *filter(None, unknown_runners)]


def leaks(repository: Repository, loaded: LoadedSpec, base: str) -> list[str]:
    spec = loaded.spec
    hidden = [check for check in spec.all_checks if check.hidden]
    if not hidden:
        return []
    paths = [loaded.path, *(overlay_dir(repository.root, c.overlay) for c in hidden if c.overlay)]
    inside = [path.relative_to(repository.root) for path in paths if path and path.is_relative_to(repository.root)]
    ways = [f"{path} is in git" for path in inside if repository.git("ls-tree", base, "--", str(path))]
    if not (means := means_for(spec.workspace)) or not means.is_full:
        ways.append("there is no full sandbox here" if spec.workspace.sandbox else "`workspace.sandbox` is off")
    return [f"The hidden checks are kept out of the prompt, but are not secret: {', and '.join(ways)}."] if ways else []
