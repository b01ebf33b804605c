"""Turns results, suggestions and errors into messages for their topics."""

import re
from collections.abc import Callable, Sequence

from tidemine.result import Result
from tidemine.suggestions import Suggestions
from tidemine_service.config import Config
from tidemine_service.config.service import LONGEST_TOPIC
from tidemine_service.messages import Message, Publisher, Request
from tidemine_service.messages.rendering import Changes, Rendered, render
from tidemine_service.queries.runner import QueryRunner

Addressed = tuple[str, Message]
"""A message with its topic."""


class Responder:
    def __init__(
        self,
        config: Config,
        publisher: Publisher,
        runner: QueryRunner,
        topic_problem: Callable[[str], str | None],
    ) -> None:
        """`topic_problem` asks the broker why a topic cannot take messages."""
        self._topic_problem = topic_problem
        self.config, self.runner, self._publisher = config, runner, publisher

    def reply_problem(self, topic: str | None) -> str | None:
        """Why an answer cannot go to a request's `reply_to`."""
        if topic is None:
            return None
        config = self.config
        if (
            not re.fullmatch(re.escape(config.name) + r"\.[\w.-]+", topic, re.ASCII)
            or len(topic) > LONGEST_TOPIC
        ):
            return f"reply_to must be a topic under {config.name}., such as {config.name}.replies"
        # Another service may have a name under this one's, so its topics are known by their endings.
        endings = tuple(own.removeprefix(config.name) for own in config.own_topics)
        if (
            topic.endswith(endings)
            or ".patterns." in topic
            or topic in (*config.inputs, config.catalogue_topic)
        ):
            return f"reply_to cannot be {topic}, since a service may use that topic itself"
        return self._topic_problem(topic)

    def result(
        self, miner: str, rendered: Rendered, trigger: str, missed: int, changes: Changes
    ) -> list[Addressed]:
        topic = self.config.patterns_topic(miner)
        return [
            (topic, part) for part in self._publisher.result(miner, rendered, trigger, None, changes, missed)
        ]

    def answer(self, request: Request, answer: Result | Suggestions, missed: int) -> list[Addressed]:
        if isinstance(answer, Result):
            parts = self._publisher.result(
                request.miner, render([answer])[0], "request", request.id, None, missed
            )
        else:
            parts = [self._publisher.suggestions(request.miner, answer, request.id, missed)]
        return [(request.reply_to or self.config.patterns_topic(request.miner), part) for part in parts]

    def error(
        self, miner: str, request_id: str | None, key: str | None, text: str, reply_to: str | None = None
    ) -> Addressed:
        """It goes to the pattern topic if `reply_to` cannot take it."""
        reply_to = None if self.reply_problem(reply_to) else reply_to
        return reply_to or self.config.patterns_topic(miner), self._publisher.error(
            miner, request_id, key, text
        )

    def latest(self, miner: str, key: str | None, parts: Sequence[Message], before: int) -> list[Addressed]:
        """A window's parts for the compacted topic, and tombstones up to the number it had `before`."""
        topic, tail = self.config.latest_topic, "" if key is None else f"/{key}"
        messages = [*parts, *[Message(None, None, [])] * (before - len(parts))]
        return [
            (topic, Message(f"{miner}{f'#{number}' if number > 1 else ''}{tail}".encode(), value, headers))
            for number, (_, value, headers) in enumerate(messages, 1)
        ]
