"""Streams and events. A routine's launches take effect in its own order, which is all that any of these can ask for."""

from .graph import parallel as stream_parallel

__all__ = ["Event", "Stream", "create_event", "create_stream", "stream_parallel"]


class _Handle:
    def __enter__(self):
        return self

    def __exit__(self, *exception) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def destroy(self) -> None:
        pass


class Stream(_Handle):
    pass


class Event(_Handle):
    def record(self, qd_stream: Stream | None = None) -> None:
        pass

    def wait(self, qd_stream: Stream | None = None) -> None:
        pass


create_event, create_stream = Event, Stream
