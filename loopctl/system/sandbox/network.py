"""What a limited network needs: a proxy for the hosts that are allowed, and one loopback for services and checks."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from loopctl.errors import LoopError
from loopctl.system import family
from loopctl.system.sandbox.means import NO_NETWORK
from loopctl.system.sandbox.policy import python_running
from loopctl.system.shell import Shell

if TYPE_CHECKING:
    from nono_py import ProxyHandle

_LOOPBACK = "localhost,127.0.0.1,::1"


def proxy_variables(hosts: frozenset[str]) -> dict[str, str]:
    """They lead a command that can reach only loopback to these hosts."""
    return {**_proxy_for(hosts).env_vars(), "NO_PROXY": _LOOPBACK, "no_proxy": _LOOPBACK}


@cache
def _proxy_for(hosts: frozenset[str]) -> "ProxyHandle":
    """It lasts as long as this process."""
    try:
        from nono_py import ExternalProxyConfig, ProxyConfig, start_proxy

        users = os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy")
        onward = ExternalProxyConfig(urlsplit(users).netloc or users) if users else None
        return start_proxy(ProxyConfig(allowed_hosts=sorted(hosts), external_proxy=onward))
    except (ImportError, RuntimeError, ValueError) as error:
        cause = f"The proxy for `workspace.sandbox.network` cannot start: {error}"
        raise LoopError(cause, "Check the hosts, and that nono-py is installed.") from error


@contextmanager
def one_network(shell: Shell) -> Iterator[Callable[[Shell], Shell]]:
    """Yields the way to join a shell like this one to it. With the network off, each command has its own loopback."""
    if NO_NETWORK not in shell.wrapper:
        yield lambda it: it
        return
    if not (nsenter := shutil.which("nsenter")):
        raise LoopError("Services in a sandbox with no network need `nsenter`.", "Install util-linux.")
    if Path(shell.wrapper[0]).name == "bwrap":
        without_network = [shell.wrapper[0], "--dev-bind", "/", "/", NO_NETWORK]
    else:
        without_network = [*python_running("namespaces"), "--only-network"]
    holder = family.spawn(
        [*without_network, "--", "/bin/sh", "-c", "echo $$; read until_closed"],
        shell.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert holder.stdin and holder.stdout
    try:
        with holder.stdin, holder.stdout:
            pid = holder.stdout.readline().decode(errors="replace").strip()
            if not pid.isdigit():
                raise LoopError(f"The sandbox cannot make a network for the services: {pid}", "Allow the network.")
            shares_users = Path(f"/proc/{pid}/ns/user").samefile("/proc/self/ns/user")
            enter = (nsenter, "--target", pid, "--net", *(() if shares_users else ("--user", "--preserve-credentials")))
            yield lambda it: replace(it, wrapper=(*enter, *(word for word in it.wrapper if word != NO_NETWORK)))
    finally:
        family.end(holder)
