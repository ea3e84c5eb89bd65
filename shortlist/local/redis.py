"""A Redis server on a private socket. It carries only ids, so it keeps nothing on disk."""

from pathlib import Path

from redis import Redis, RedisError

from shortlist import programs
from shortlist.home import private_redis_url
from shortlist.local.processes import Service

SETTINGS = {
    "port": "0",
    "unixsocket": "redis.sock",
    "unixsocketperm": "700",
    "save": "",
    "maxmemory-policy": "noeviction",
}


def redis(data_folder: Path) -> Service:
    """The server for `private_redis_url(data_folder)`."""
    folder = data_folder / "redis"
    folder.mkdir(mode=0o700, exist_ok=True)
    flags = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]
    return Service(
        "redis",
        [programs.install("redis-server", "8.*") / "redis-server", *flags],
        data_folder,
        is_ready=lambda: answers_ping(private_redis_url(data_folder)),
        popen_options={"cwd": folder},
    )


def answers_ping(url: str) -> bool:
    try:
        with Redis.from_url(url, socket_timeout=5) as client:
            return bool(client.ping())
    except (RedisError, ValueError):
        return False
