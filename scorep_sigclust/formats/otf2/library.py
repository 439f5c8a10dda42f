"""Read events with the official otf2 package. It gives the same rows as the C core, as a reference."""

from __future__ import annotations

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import _otf2
import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2.archive import MISSING, LocationFiles
from scorep_sigclust.formats.otf2.events import BATCH_ROWS, EventFiles, count_events
from scorep_sigclust.formats.otf2.failures import DamagedFile
from scorep_sigclust.model.arrays import Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind

FIRST_KIND = 10  # the record number of the first of EVENT_NAMES
UNKNOWN_KIND = 255
EVENT_NAMES = """
    BufferFlush MeasurementOnOff Enter Leave MpiSend MpiIsend MpiIsendComplete MpiIrecvRequest MpiRecv
    MpiIrecv MpiRequestTest MpiRequestCancelled MpiCollectiveBegin MpiCollectiveEnd OmpFork OmpJoin
    OmpAcquireLock OmpReleaseLock OmpTaskCreate OmpTaskSwitch OmpTaskComplete Metric ParameterString
    ParameterInt ParameterUnsignedInt
    RmaWinCreate RmaWinDestroy RmaCollectiveBegin RmaCollectiveEnd RmaGroupSync
    RmaRequestLock RmaAcquireLock RmaTryLock RmaReleaseLock RmaSync RmaWaitChange RmaPut RmaGet RmaAtomic
    RmaOpCompleteBlocking RmaOpCompleteNonBlocking RmaOpTest RmaOpCompleteRemote ThreadFork ThreadJoin
    ThreadTeamBegin ThreadTeamEnd ThreadAcquireLock ThreadReleaseLock ThreadTaskCreate ThreadTaskSwitch
    ThreadTaskComplete ThreadCreate ThreadBegin ThreadWait ThreadEnd CallingContextEnter CallingContextLeave
    CallingContextSample IoCreateHandle IoDestroyHandle IoDuplicateHandle IoSeek IoChangeStatusFlags
    IoDeleteFile IoOperationBegin IoOperationTest IoOperationIssued IoOperationComplete IoOperationCancelled
    IoAcquireLock IoReleaseLock IoTryLock ProgramBegin ProgramEnd NonBlockingCollectiveRequest
    NonBlockingCollectiveComplete CommCreate CommDestroy MpiProbe MpiMrecv MpiImrecvRequest MpiImrecv
""".split()  # noqa: SIM905
_VALUE_BYTES = {1: 1, 2: 2, 4: 8, 5: 1, 6: 2, 8: 8, 10: 8, 13: 8}  # by attribute type; the others have 4


def _number(value: Any) -> int:
    """Return a field, which may be one of the package's enums, as its unsigned 64 bits."""
    return int(getattr(value, "value", value)) % 2**64


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold back SIGINT and SIGTERM until the block ends.

    The package takes an exception in a callback, such as Ctrl-C, for a failure of its own.
    """
    received: list[int] = []
    earlier = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                earlier[number] = signal.signal(number, lambda caught, _: received.append(caught))
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        for pending in received:
            signal.raise_signal(pending)


class _Rows:
    """Collects the library's callbacks as event rows."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, list[int], int, int, int]] = []

    def add(self, kind: int, time: int, *fields: Any) -> None:
        padding = [0] * (6 - len(fields))
        self.rows.append((time, [*map(_number, fields), *padding], kind, 0, -1))

    def event(
        self, kind: int, _: int, time: int, position: int, user: Any, attributes: Any, *fields: Any
    ) -> None:
        """Add the rows of one event. All arguments after `kind` are those of the library's callback."""
        attribute_count = _otf2.AttributeList_GetNumberOfElements(attributes) if attributes else 0
        for index in range(attribute_count):
            number, type_, value = _otf2.AttributeList_GetAttributeByIndex(attributes, index)
            bits = ctypes.string_at(ctypes.addressof(value), _VALUE_BYTES.get(type_.value, 4))
            self.add(Kind.ATTRIBUTE, time, number, type_, int.from_bytes(bits, "little"))
        if kind == Kind.METRIC and fields[1]:
            metric, types, values = fields
            for index, (type_, value) in enumerate(zip(types, values, strict=True)):
                self.add(kind, time, metric, index, len(values), type_, value.unsigned_int)
        elif kind == Kind.PROGRAM_BEGIN:
            for argument in fields[1]:
                self.add(Kind.ARGUMENT, time, argument)
            self.add(kind, time, fields[0], len(fields[1]))
        elif kind == Kind.METRIC:  # without values
            self.add(kind, time, fields[0])
        else:
            self.add(kind, time, *fields)


class LibraryReader:
    """Reads events with the otf2 package, in place of `EventFiles.batches`."""

    def __init__(self, events: EventFiles) -> None:
        self._events = events
        self._collected = _Rows()
        self._callbacks = _otf2.EvtReaderCallbacks_New()
        self._handlers: list[Any] = []  # the library calls them, but holds no reference
        for kind, name in [*enumerate(EVENT_NAMES, FIRST_KIND), (UNKNOWN_KIND, "Unknown")]:
            register: Callable[..., None] = getattr(_otf2, f"EvtReaderCallbacks_Set{name}Callback")
            self._handlers.append(partial(self._collected.event, kind))
            register(self._callbacks, self._handlers[-1])

    def batches(self, location: LocationFiles) -> Iterator[Rows]:
        """Yield a location's rows. If its file is damaged, yield the whole events and then raise."""
        # The library can take a cut file for a whole one, so the C core counts the whole events first.
        whole = 0
        damage = None
        try:
            for rows in self._events.batches(location):
                whole += count_events(rows)
        except DamagedFile as error:
            damage = error
        try:
            if whole:
                yield from self._read(location, whole)
        except (_otf2.Error, ctypes.ArgumentError) as error:  # the second for a path that is not UTF-8
            path = self._events.files.events(location.id)
            raise damage or InputError(
                f"{path}: the otf2 package fails: {error}; try --reader native"
            ) from None
        if damage:
            raise damage

    def _read(self, location: LocationFiles, events: int) -> Iterator[Rows]:
        """Yield the first `events` events of a location, in batches."""
        with ExitStack() as stack:
            # A handle per location, because the library searches all that a handle has seen.
            handle = _otf2.Reader_Open(str(self._events.files.anchor))
            stack.callback(_otf2.Reader_Close, handle)
            _otf2.Reader_SetSerialCollectiveCallbacks(handle)
            _otf2.Reader_SelectLocation(handle, location.id)
            if location.definition_bytes != MISSING:
                _otf2.Reader_OpenDefFiles(handle)
                _otf2.Reader_ReadAllLocalDefinitions(handle, _otf2.Reader_GetDefReader(handle, location.id))
            _otf2.Reader_OpenEvtFiles(handle)
            reader = _otf2.Reader_GetEvtReader(handle, location.id)
            _otf2.Reader_RegisterEvtCallbacks(handle, reader, self._callbacks, None)
            for done in range(0, events, BATCH_ROWS):
                self._collected.rows.clear()
                with _signals_deferred():
                    _otf2.Reader_ReadLocalEvents(handle, reader, min(BATCH_ROWS, events - done))
                yield np.array(self._collected.rows, EVENT_ROW)
