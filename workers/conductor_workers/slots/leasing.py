"""Taking slots: one for a job, or all that are free, to save or remove them."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import trio

from conductor_queue.locks import try_lock
from conductor_workers.slots import deleting, record, recycling, saving
from conductor_workers.slots.pool import SlotPool
from conductor_workers.slots.slot import TRIAL, Slot


def _take_first_free(pool: SlotPool, names: Iterable[str]) -> Slot | None:
    for name in names:
        lock = try_lock(pool.state / "locks" / f"slot{pool.user_suffix}-{name}")
        if lock:
            try:
                return Slot(pool, name, lock)
            except BaseException:
                lock.release()
                raise
    return None


@contextlib.asynccontextmanager
async def lease(pool: SlotPool, *choices: str) -> AsyncIterator[Slot]:
    """Hold one of the named slots, or else of the workers'. A recycled one is saved afterwards."""
    names = choices or [str(number) for number in range(1, pool.count + 1)]
    slot = _take_first_free(pool, names)
    while slot is None:
        # Other processes have them all, and flock cannot wait for one of several.
        await trio.sleep(0.05)
        slot = _take_first_free(pool, names)
    with slot.lock:
        try:
            if record.read_sessions(pool, slot.name):
                await trio.to_thread.run_sync(slot.delete_left_sessions)
            yield slot
        finally:
            if slot.is_recycled and slot.record.ref:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(saving.save, slot)
            if not slot.may_have_strays:
                slot.update(mark="")


async def recover(pool: SlotPool, run: str | None = None) -> None:
    """Pin what killed jobs left. For the jobs of `run`, wait until their processes have gone."""
    for name, stored in record.recycled(pool).items():
        if not stored.ref and not stored.mark:
            continue
        if stored.ref and stored.run == run:
            async with lease(pool, name):
                continue
        slot = _take_first_free(pool, [name])
        if slot:
            with slot.lock:
                await trio.to_thread.run_sync(_clear_up_after_kill, slot)
    await _delete_left_sessions(pool)


async def _delete_left_sessions(pool: SlotPool) -> None:
    for name in record.slots_with_sessions(pool):
        slot = _take_first_free(pool, [name])
        if slot:
            with slot.lock:
                await trio.to_thread.run_sync(slot.delete_left_sessions)


def _clear_up_after_kill(slot: Slot) -> None:
    slot.end_strays()
    saving.save(slot)


async def remove_idle(
    pool: SlotPool, dry_run: bool = False, patience: float | None = None
) -> list[Path]:
    """Remove the recycled worktrees that nobody is using, and return their paths.

    After `patience` seconds, what is left of their files is deleted in the background.
    """
    removed = []
    names = list(record.recycled(pool))
    if record.read(pool, TRIAL).path:
        # It is left only if its process was killed.
        names.append(TRIAL)

    def remove(slot: Slot) -> None:
        with slot.lock:
            removed.append(slot.path)
            if not dry_run:
                recycling.remove(slot, patience)

    with trio.CancelScope(shield=True):
        if not dry_run:
            await _delete_left_sessions(pool)
        async with trio.open_nursery() as nursery:
            for folder in [] if dry_run else deleting.being_deleted(pool):
                nursery.start_soon(
                    trio.to_thread.run_sync, deleting.finish_deleting, folder, patience
                )
            for name in names:
                slot = _take_first_free(pool, [name])
                if slot:
                    nursery.start_soon(trio.to_thread.run_sync, remove, slot)
    if not dry_run:
        with contextlib.suppress(OSError):
            pool.folder.rmdir()
    return removed
