"""Findings that the project stage logs by itself, so that subscribers hear of what no message caused."""

from collections.abc import Iterable

from cachetools import TTLCache

from memstream.domain import ids
from memstream.domain.findings import Finding, dump_notes
from memstream.domain.updates import Change
from memstream.kinds.integration import Integration, IntegrationNote
from memstream.kinds.memory.commands import expiry_finding
from memstream.kinds.memory.record import MemoryRecord
from memstream.reflection.integration import integration_metrics
from memstream.store.visible import read_audience_state
from memstream.stream.runtime import Runtime


class Expiries:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Under a backlog, a memory stays lapsed in Postgres long after its expiry was logged.
        self._logged: TTLCache[str, None] = TTLCache(100_000, 86400)

    async def log(self, partitions: set[int]) -> None:
        """Logs each lapsed memory of these partitions once."""
        rows = await self._runtime.database.run("lapsed_memories")
        lapsed = (
            expiry_finding(MemoryRecord.model_validate_json(row.body), row.arrived_at or 0) for row in rows
        )
        due = [
            f
            for f in lapsed
            if f.key not in self._logged and self._runtime.router.of_user(f.user_id) in partitions
        ]
        self._logged.update(dict.fromkeys(finding.key for finding in due))
        try:
            await self._runtime.emit(due)
        except BaseException:
            for finding in due:
                self._logged.pop(finding.key, None)
            raise


class PhiWatch:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._consolidated: set[str] = set()  # users whose phi may have moved

    def notice(self, changes: Iterable[Change]) -> None:
        if self._runtime.settings.integration_metrics:
            self._consolidated |= {c.user_id for c in changes if c.type in ("summary.updated", "run.logged")}

    async def log_crossings(self, partition: int) -> None:
        runtime = self._runtime
        for user_id in [user for user in self._consolidated if runtime.router.of_user(user) == partition]:
            seen = await runtime.objects.seen(await read_audience_state(runtime.database, user_id))
            was_above = any(stored.above for stored, _ in seen if isinstance(stored, Integration))
            phi = integration_metrics(seen).phi
            if seen and (phi >= runtime.settings.phi_threshold) != was_above:
                await runtime.emit([await self._crossing(user_id, phi)])
            self._consolidated.discard(user_id)

    async def _crossing(self, user_id: str, phi: float) -> Finding:
        (newest,) = await self._runtime.database.run("newest_finding", user_key=ids.user_key(user_id))
        source = f"integration/{ids.user_key(user_id)}"
        return Finding(
            key=f"{source}/{newest.arrived_at}",
            user_id=user_id,
            finder="sweep",
            source=source,
            at=newest.now,
            arrived_at=newest.arrived_at,
            notes=dump_notes([IntegrationNote(phi=phi, threshold=self._runtime.settings.phi_threshold)]),
        )
