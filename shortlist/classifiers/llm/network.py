"""Whether an address lies in the operator's own network."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from shortlist.classifiers.llm.questions import LLMRefused

# Listed, because `is_private` also holds for tunnels that end anywhere, and not for Tailscale.
OWN_NETWORKS = [
    ip_network(network)
    for network in (
        *("127.0.0.0/8", "::1/128", "0.0.0.0/32", "::/128"),  # this machine
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"),
        *("169.254.0.0/16", "fe80::/10"),  # the same cable
    )
]


def resolve(host: str) -> list[str]:
    """A host's addresses, or none if its name is unknown at the moment."""
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, None, 0, socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def is_own(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip
    return any(ip in network for network in OWN_NETWORKS)


def require_own(url: str, addresses: list[str]) -> None:
    if outside := next((address for address in addresses if not is_own(address)), None):
        raise LLMRefused(
            f"{url} is at {outside}, outside your own network, and your texts would go there. "
            "The operator can allow that with SHORTLIST_ALLOW_CLOUD_LLMS=true."
        )


def watch_connection(url: str, event: str, details: dict[str, Any]) -> None:
    """A `trace` for httpx that lets a connection be made only within the own network."""
    if event == "connection.connect_tcp.started":
        require_own(url, resolve(details["host"]))
    elif event == "connection.connect_tcp.complete":
        # Connecting resolves the name again, and may get another answer. Nothing is sent yet.
        stream = details["return_value"]
        try:
            require_own(url, [stream.get_extra_info("server_addr")[0]])
        except LLMRefused:
            stream.close()
            raise
