"""Turns results and errors into messages for their topics."""

from tidemine.result import Result
from tidemine_service.config import Config
from tidemine_service.messages import Changes, Message, Publisher
from tidemine_service.queries.runner import QueryRunner


class Responder:
    def __init__(self, config: Config, publisher: Publisher, runner: QueryRunner) -> None:
        self.config, self.runner, self._publisher = config, runner, publisher

    def result(
        self,
        miner: str,
        result: Result,
        trigger: str,
        missed: int,
        request_id: str | None = None,
        changes: Changes | None = None,
    ) -> list[tuple[str, Message]]:
        parts = self._publisher.result(miner, result, trigger, request_id, changes, missed)
        return [(self.config.patterns_topic(miner), part) for part in parts]

    def error(self, miner: str, request_id: str | None, key: str | None, text: str) -> tuple[str, Message]:
        return self.config.patterns_topic(miner), self._publisher.error(miner, request_id, key, text)
