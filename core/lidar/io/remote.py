"""Files on the web, read by range requests."""

import io
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import unquote

from ...errors import StandwiseError
from ...runtime.addresses import without_secrets
from ...runtime.cache import key_of
from ...runtime.run import Run

Result = TypeVar("Result")
_PAUSES = (0.2, 0.5, 1.5, 4.0)  # seconds before each new attempt
_TIMEOUTS = (10, 30)  # seconds to connect, and between bytes
_PASSING = (408, 429, 500, 502, 503, 504)
_FIRST_SPAN, _LONGEST_SPAN = 2**13, 2**26  # bytes in a request
_REQUESTS = 12  # at a time
_sessions = threading.local()


class _PassingError(Exception):
    """Worth another attempt."""


@dataclass(frozen=True)
class RemoteFile:
    address: str = field(repr=False)
    proxy: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    # As they were at the first request
    length: int = 0
    version: tuple[str, ...] = ()
    head: bytes = field(default=b"", repr=False)

    def __str__(self) -> str:
        return without_secrets(self.address)

    @property
    def name(self) -> str:
        """It may become a file's name here."""
        name = re.sub(r'[\\:*?"<>|\x00-\x1f]', "_", PurePosixPath(unquote(str(self))).name)
        return name if re.search(r"\.(la[sz]|vp[cz])$", name, re.I) else f"{name}.laz"

    def size(self) -> int:
        return self.length

    def open(self) -> io.BufferedIOBase:
        return _Reader(self)

    def stamp(self) -> str | None:
        return (
            key_of(str(self), self.length, self.version, self.head) if any(self.version) else None
        )

    def as_it_is_now(self) -> "RemoteFile":
        def attempt() -> RemoteFile:
            with self.part(0, _FIRST_SPAN) as response:
                length, version = _described(response)
                return replace(self, length=length, version=version, head=response.content)

        return self.patiently(attempt)

    def whole(self, most: int) -> bytes:
        def attempt() -> bytes:
            with self._get({}) as response:
                content: bytes = response.raw.read(most + 1, decode_content=True)
            if len(content) > most:
                raise StandwiseError(f"{self} has over {most:,} bytes, which is the limit.")
            return content

        return self.patiently(attempt)

    def part(self, start: int, end: int) -> Any:
        """The response, with its body yet to be read."""
        response = self._get({"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"})
        problem = ""
        if (
            self.length
            and response.status_code in (206, 416)
            and _described(response) != (self.length, self.version)
        ):
            problem = f"{self} changed on the server while it was being read. Run the job again."
        elif response.status_code == 416:
            problem = f"{self} is not a LAS or LAZ file: it is empty."
        elif (
            response.status_code != 206
            or not response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
            or not _described(response)[0]
        ):
            problem = (
                f"The server of {self} does not send parts of files (range requests). Download "
                "the file, and give its path."
            )
        if problem:
            response.close()
            raise StandwiseError(problem)
        return response

    def _get(self, headers: dict[str, str]) -> Any:
        import requests

        session = _sessions.__dict__.setdefault("own", None) or requests.Session()
        _sessions.own, proxies = session, {}
        if self.proxy:
            is_direct = requests.utils.should_bypass_proxies(self.address, self.proxy["no_proxy"])
            proxies = {
                kind: "" if is_direct else self.proxy[f"{kind}_proxy"] for kind in ("http", "https")
            }
        response = session.get(
            self.address, headers=headers, proxies=proxies, timeout=_TIMEOUTS, stream=True
        )
        if (status := response.status_code) >= 400 and status != 416:
            response.close()
            if status in _PASSING:
                raise _PassingError(f"the server answers with error {status}")
            causes = dict.fromkeys((404, 410), "The server has no such file") | dict.fromkeys(
                (401, 403), "The server refuses access"
            )
            causes[407] = "The proxy wants a valid login"
            raise StandwiseError(
                f"Cannot read {self}. {causes.get(status, 'The server refuses')} (error {status})."
            )
        return response

    def patiently(self, attempt: Callable[[], Result]) -> Result:
        """The library's own messages are left out, because they hold the whole address."""
        from requests import exceptions
        from urllib3.exceptions import HTTPError

        for pause in (*_PAUSES, None):
            try:
                return attempt()
            except exceptions.SSLError:
                raise StandwiseError(
                    f"Cannot read {self}: its server's certificate is not trusted."
                ) from None
            except exceptions.ProxyError:
                cause = "the proxy does not connect"
            except (ValueError, exceptions.TooManyRedirects):
                raise StandwiseError(
                    f"Cannot read {self}: the address or the proxy is not usable."
                ) from None
            except (OSError, HTTPError):
                cause = "the server does not answer, or the connection breaks"
            except _PassingError as error:
                cause = str(error)
            time.sleep(pause or 0)
        raise StandwiseError(
            f"Cannot read {self} after {len(_PAUSES) + 1} attempts: {cause}. Check the address, "
            "and the proxy in Settings ▸ Options ▸ Network."
        )


def _described(response: Any) -> tuple[int, tuple[str, ...]]:
    """The file's size and version."""
    total = response.headers.get("Content-Range", "").rpartition("/")[2]
    version = tuple(response.headers.get(name, "") for name in ("ETag", "Last-Modified"))
    return int(total) if total.isdigit() else 0, version


class _Reader(io.BufferedIOBase):
    """Reading on from where it stopped makes its requests ever longer, so that few are needed."""

    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0
        self._held, self._held_from = file.head, 0
        self._response: Any = None
        self._next = self._end = -1  # of the response's bytes
        self._span = _FIRST_SPAN
        self._failure: StandwiseError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._file.length)[whence], 0)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        end, pieces = self._file.length, []
        end = end if size is None or size < 0 else min(self._position + size, end)
        while self._position < end:
            if self._position < len(self._file.head):
                self._held, self._held_from = self._file.head, 0
            elif not 0 <= self._position - self._held_from < len(self._held):
                try:
                    self._held = self._file.patiently(lambda: self._fetch(end))
                except StandwiseError as error:
                    self._failure = error
                    raise
                self._held_from = self._position
            pieces.append(self._held[self._position - self._held_from : end - self._held_from])
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def _fetch(self, end: int) -> bytes:
        start, reads_on = self._position, self._position == self._next
        self._next = -1  # until this succeeds
        if not reads_on or start >= self._end:
            self._drop_response()
            self._span = min(8 * self._span, _LONGEST_SPAN) if reads_on else _FIRST_SPAN
            self._end = min(max(end, start + self._span), self._file.length)
            self._response = self._file.part(start, self._end)
        content: bytes = self._response.raw.read(
            min(max(end - start, _FIRST_SPAN), self._end - start)
        )
        if not content:
            raise _PassingError("the connection breaks")
        self._next = start + len(content)
        return content

    def _drop_response(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None

    def __exit__(self, kind: type[BaseException] | None, *_failure: Any) -> None:
        self.close()
        if kind and self._failure:  # lazrs replaces it with an error of its own.
            raise self._failure

    def close(self) -> None:
        self._drop_response()
        super().close()


def each_waiting(task: Callable[[Any], Result], items: Sequence[Any], run: Run) -> list[Result]:
    """For sources or their tiles. Those on the web wait for their servers side by side."""
    is_remote = any(isinstance(getattr(item, "source", item), RemoteFile) for item in items)
    return list(replace(run.silent(), threads=_REQUESTS if is_remote else 1).map(task, items))
