"""A brute-force miner, written from the definitions alone. It shares no code with the product.

It takes events as dicts, lists every subset of every transaction, and computes without rounding.
"""

import copy
import decimal
import math
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from itertools import combinations, product
from typing import NamedTuple

_EXACT = decimal.Context(prec=2000, traps=[decimal.Inexact])
_TEN_DIGITS = decimal.Context(prec=10)
LEAST_WEIGHT = Decimal("1e-6")


class Holding(NamedTuple):
    """An item in a transaction: its utility, or its probability for uds-fim, and its whole quantity."""

    value: Decimal
    quantity: int


class Transaction(NamedTuple):
    holdings: dict[str, Holding]
    is_pure_return: bool
    content: dict | None
    first: dict | None = None
    """The event that took this place."""
    arrival: int = 0
    is_void: bool = False


class Pattern(NamedTuple):
    items: tuple[str, ...]
    value: Fraction
    count: int
    quantities: tuple[tuple[int, int], ...] | None = None


class Rule(NamedTuple):
    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    value: Fraction
    confidence: Fraction
    lift: Fraction


def as_written(number):
    return Decimal(str(number))


def ten_digits(value):
    return Fraction(_TEN_DIGITS.divide(Decimal(value.numerator), Decimal(value.denominator)))


def order(pattern):
    return -pattern.value, len(pattern.items), pattern.items, pattern.quantities


class Window:
    """One key's batches, by number, and what their transactions add up to."""

    def __init__(self, settings):
        self.settings = settings
        self.algorithm = settings["algorithm"]
        self.decay = as_written(settings.get("decay", 1))
        self.is_rounded = self.algorithm == "uds-fim" or self.decay < 1
        self.batches, self.stated_total, self.stated_rise = {}, None, None
        self.newest = 0
        self.starts = []
        """For each batch that has started, how many events had arrived before."""

    def weight(self, number):
        return _EXACT.power(self.decay, self.newest - number)

    def reaches(self, number):
        most = self.settings.get("window_batches") or math.inf
        return self.newest - number < most and self.weight(number) >= LEAST_WEIGHT

    @property
    def rise(self):
        """Worked out from what the window holds now, as if no event had needed a revision."""
        if self.stated_rise is not None:
            return self.stated_rise
        if self.algorithm != "sum" or self.decay < 1 or self.settings.get("window_batches"):
            return 0
        rise, totals, rows = (
            0,
            defaultdict(Fraction),
            sorted((one for _, one in self.rows), key=lambda one: -one.arrival),
        )
        for start in self.starts:
            while rows and rows[-1].arrival < start:
                for item, holding in rows.pop().holdings.items():
                    totals[item] += Fraction(holding.value)
            rise += min((total for total in totals.values() if total > 0), default=0)
        return rise

    def start_batch(self, number, arrival):
        self.starts.append(arrival)
        self.newest = number
        self.batches = {number: batch for number, batch in self.batches.items() if self.reaches(number)}

    @property
    def rows(self):
        """Each transaction with its weight, oldest batch first."""
        weights = {number: self.weight(number) for number in sorted(self.batches)}
        return [
            (weights[number], one) for number in weights for one in self.batches[number] if not one.is_void
        ]

    @property
    def total(self):
        if self.stated_total is not None:
            return self.stated_total
        with decimal.localcontext(_EXACT):
            if self.algorithm == "uds-fim":
                return Fraction(sum(weight for weight, one in self.rows if not one.is_pure_return))
            values = (weight * held.value for weight, one in self.rows for held in one.holdings.values())
            return Fraction(sum(value for value in values if value > 0))

    def group_of(self, item, level):
        return self.settings["catalogue"].get(item, {}).get(level, "(none)") if level else item

    def at_level(self, level):
        """The window with groups in place of items. Its total stays."""
        if level is None:
            return self
        combine = max if self.algorithm == "uds-fim" else sum

        def grouped(transaction):
            members = defaultdict(list)
            for item, held in transaction.holdings.items():
                members[self.group_of(item, level)].append(held)
            holdings = {
                group: Holding(combine(one.value for one in held), sum(one.quantity for one in held))
                for group, held in members.items()
            }
            return transaction._replace(holdings=holdings)

        return self.part(
            {number: list(map(grouped, batch)) for number, batch in self.batches.items()}, self.total
        )

    def part(self, batches, total=None):
        window = copy.copy(self)
        window.batches, window.stated_total, window.stated_rise = batches, total, self.rise
        return window

    def affinities(self, min_affinity):
        """The linked pairs, with their affinities."""
        observed, in_class, of_class = defaultdict(Fraction), defaultdict(Fraction), defaultdict(Fraction)
        for weight, one in self.rows:
            if len(one.holdings) > 1:
                size, weight = len(one.holdings).bit_length(), Fraction(weight)
                is_uncertain = self.algorithm == "uds-fim"
                chance = {
                    item: Fraction(held.value) if is_uncertain else 1 for item, held in one.holdings.items()
                }
                of_class[size] += weight
                for item in chance:
                    in_class[item, size] += weight * chance[item]
                for a, b in combinations(sorted(chance), 2):
                    observed[a, b] += weight * chance[a] * chance[b]
        pairs, linked = math.comb(len({item for item, _ in in_class}), 2), {}
        for (a, b), seen in observed.items():
            expected = sum(in_class[a, size] * in_class[b, size] / of_class[size] for size in of_class)
            affinity = ten_digits(seen / expected)
            is_sure = seen * math.log(seen / expected) - seen + expected >= math.log(pairs / 0.05)
            if is_sure and affinity >= Fraction(as_written(min_affinity)):
                linked[a, b] = affinity
        return linked

    def is_across(self, items, column, level):
        catalogue = self.settings["catalogue"]
        values = [
            value
            for group in items
            for value in {
                row[column]
                for item, row in catalogue.items()
                if column in row and self.group_of(item, level) == group
            }
        ]
        return len(set(values)) == len(values)

    def is_closed(self, items, eligible):
        holders = [set(one.holdings) for _, one in self.rows if set(items) <= set(one.holdings)]
        return not any(
            eligible is None or item in eligible for item in set.intersection(*holders) - set(items)
        )

    def patterns(self, max_length=None, qrc=3):
        """Every pattern that some transaction holds, with its exact value."""
        combine = math.prod if self.algorithm == "uds-fim" else sum
        holders = defaultdict(list)
        with decimal.localcontext(_EXACT):
            for weight, transaction in self.rows:
                held = sorted(transaction.holdings.items())
                for length in range(1, min(len(held), max_length or len(held)) + 1):
                    for chosen in combinations(held, length):
                        items, holdings = zip(*chosen, strict=True)
                        values, quantities = zip(*holdings, strict=True)
                        holders[items].append((weight * combine(values), quantities))
            if self.algorithm == "ihuqi":
                return [pattern for items in holders for pattern in _tight(items, holders[items], qrc)]
            return [self._plain(items, holders[items]) for items in holders]

    def _plain(self, items, holders):
        value = Fraction(sum(value for value, _ in holders))
        return Pattern(items, value / len(items) if self.algorithm == "shau" else value, len(holders))

    def eligible(self, reinduction):
        return {item for _, transaction in self.rows[-reinduction:] for item in transaction.holdings}

    def threshold(self, query):
        """The exact threshold in force, or None for top_k."""
        if "min_ratio" in query:
            return Fraction(as_written(query["min_ratio"])) * self.total
        if "min_value" in query:
            rise = self.rise if query.get("raise_threshold", True) else 0
            return Fraction(as_written(query["min_value"])) + rise
        return None

    def select(self, patterns, threshold, query):
        """The patterns that the query asks for, in order, before `max_patterns` cuts them."""
        eligible = self.eligible(query.get("reinduction", 10_000)) if self.algorithm == "sum" else None
        chosen = [
            pattern
            for pattern in patterns
            if pattern.count >= query.get("min_count", 1)
            and query.get("min_length", 1) <= len(pattern.items) <= query.get("max_length", math.inf)
            and set(query.get("containing", ())) <= set(pattern.items)
            and (eligible is None or eligible >= set(pattern.items))
            and pattern.value > 0
            and (threshold is None or pattern.value >= threshold)
        ]
        if "min_affinity" in query:
            linked = self.affinities(query["min_affinity"]).keys()
            chosen = [
                one for one in chosen if len(one.items) > 1 and linked >= set(combinations(one.items, 2))
            ]
        if "across" in query:
            chosen = [one for one in chosen if self.is_across(one.items, query["across"], query.get("level"))]
        if query.get("closed"):
            chosen = [one for one in chosen if self.is_closed(one.items, eligible)]
        if query.get("combine") == "min":
            chosen = _narrowest(chosen)
        chosen.sort(key=order)
        if query.get("distinct"):
            chosen = _distinct(chosen)
        return chosen[: query.get("top_k", 100)] if threshold is None else chosen

    def rules(self, chosen, patterns, query):
        """Every split of each chosen pattern that the query keeps, whatever its confidence."""
        total = self.total
        value = {pattern.items: pattern.value for pattern in patterns} | {(): total}
        for pattern in chosen:
            for length in range(1, len(pattern.items)):
                for antecedent in combinations(pattern.items, length):
                    consequent = tuple(item for item in pattern.items if item not in antecedent)
                    confidence = value[pattern.items] / value[antecedent]
                    lift = confidence / (value[consequent] / total)
                    if not set(consequent) <= set(query.get("consequent", consequent)):
                        continue
                    if "min_improvement" in query:
                        parts = (part for size in range(length) for part in combinations(antecedent, size))
                        best = max(value[tuple(sorted(part + consequent))] / value[part] for part in parts)
                        if round(confidence - best, 10) < Fraction(as_written(query["min_improvement"])):
                            continue
                    yield Rule(antecedent, consequent, value[pattern.items], confidence, lift)


def _tight(items, holders, qrc):
    """The patterns over `items` whose ranges have both ends among the transactions that hold them."""
    seen = [set(column) for column in zip(*(quantities for _, quantities in holders), strict=True)]
    choices = [[(low, high) for low in ends for high in ends if 0 <= high - low < qrc] for ends in seen]
    for ranges in product(*choices):
        inside = [
            (value, quantities)
            for value, quantities in holders
            if all(low <= quantity <= high for quantity, (low, high) in zip(quantities, ranges, strict=True))
        ]
        columns = zip(*(quantities for _, quantities in inside), strict=True)
        if tuple((min(column), max(column)) for column in columns) == ranges:
            yield Pattern(items, Fraction(sum(value for value, _ in inside)), len(inside), ranges)


def _narrowest(patterns):
    ranges_of = defaultdict(list)
    for pattern in patterns:
        ranges_of[pattern.items].append(pattern.quantities)

    def lies_inside(inner, outer):
        pairs = zip(inner, outer, strict=True)
        return inner != outer and all(wide[0] <= narrow[0] and narrow[1] <= wide[1] for narrow, wide in pairs)

    return [p for p in patterns if not any(lies_inside(other, p.quantities) for other in ranges_of[p.items])]


def _distinct(ordered):
    kept = []
    for pattern in ordered:
        if all(set(pattern.items).isdisjoint(one.items) for one in kept):
            kept.append(pattern)
    return kept


def _content(event):
    """What an event with an id shares with its duplicates: everything but the order of its lines."""
    return event | {"items": sorted(map(repr, event["items"])), "action": None} if "id" in event else None


class Oracle:
    """A miner: it puts events into windows, one for each key if `per_key` is set."""

    def __init__(self, algorithm, **settings):
        self.settings = {"algorithm": algorithm, **settings}
        self.windows = defaultdict(lambda: Window(self.settings))
        self.clock_batch = None
        self.arrivals = 0
        self.late = 0
        self.duplicates = 0

    def extend(self, events):
        for event in events:
            self.add(event)
        return self

    def add(self, event):
        window = self.windows[event.get("key") if self.settings.get("per_key") else None]
        self.arrivals += 1
        if self._revise(window, event):
            return
        by_time = "batch_seconds" in self.settings
        number = self._batch_by_time(window, event) if by_time else self._batch_by_count(window)
        if window.reaches(number):
            window.batches.setdefault(number, []).append(
                self._transaction(event)._replace(first=event, arrival=self.arrivals)
            )
        else:
            self.late += 1

    def _revise(self, window, event):
        """True if the event takes no new place. Its `action` may be "void" or "revise"."""
        action, rule = event.get("action"), self.settings.get("ids", "timed")
        places = [
            (batch, place)
            for _, batch in sorted(window.batches.items())
            for place, one in enumerate(batch)
            if "id" in event
            and (one.first.get("key"), one.first.get("id")) == (event.get("key"), event["id"])
        ]

        def is_same(first):
            if rule == "timed" and "timestamp" in event:
                return first.get("timestamp") == event["timestamp"]
            return rule == "unique" or _content(first) == _content(event)

        same = [(batch, place) for batch, place in places if is_same(batch[place].first)]
        for batch, place in same or (places[-1:] if action else []):
            old = batch[place]
            new = Transaction({}, False, None, is_void=True) if action == "void" else self._transaction(event)
            self.duplicates += new.content == old.content
            batch[place] = new._replace(first=old.first, arrival=old.arrival)
            return True
        return bool(action)

    def _batch_by_count(self, window):
        if len(window.batches.get(window.newest, ())) == self.settings.get("batch_size", 1000):
            window.start_batch(window.newest + 1, self.arrivals)
        return window.newest

    def _batch_by_time(self, window, event):
        number = math.floor(as_written(event["timestamp"]) / as_written(self.settings["batch_seconds"]))
        if self.clock_batch is None or number > self.clock_batch:
            self.clock_batch = number
            for each in self.windows.values():
                each.start_batch(number, self.arrivals)
        window.newest = self.clock_batch
        return number

    def _transaction(self, event):
        lines_of = defaultdict(list)
        for line in event["items"]:
            line = line if isinstance(line, dict) else {"item": line}
            lines_of[str(line["item"])].append(line)
        holdings, quantities = {}, []
        for item, lines in lines_of.items():
            quantity = sum(as_written(line.get("quantity", 1)) for line in lines)
            probability = max(as_written(line.get("probability", 1)) for line in lines)
            quantities.append(quantity)
            if item in self.settings.get("exclude_items", ()):
                continue
            if self.settings["algorithm"] == "uds-fim":
                value, is_present = probability, quantity > 0
            else:
                value = sum(self._utility(item, line) for line in lines)
                is_present = quantity != 0 or value != 0
            if is_present and probability > 0:
                holdings[item] = Holding(value, math.ceil(abs(quantity)))
        return Transaction(holdings, bool(quantities) and max(quantities) <= 0, _content(event))

    def _utility(self, item, line):
        if "amount" in line:
            utility = as_written(line["amount"])
        else:
            listed = (
                self.settings.get("catalogue", {})
                .get(item, {})
                .get("price", self.settings.get("default_price"))
            )
            listed = self.settings.get("prices", {}).get(item, listed)
            utility = _EXACT.multiply(
                as_written(line.get("quantity", 1)), as_written(line.get("price", listed))
            )
        if self.settings.get("utility") == "profit":
            cost = line.get("cost", self.settings.get("catalogue", {}).get(item, {}).get("cost"))
            utility = _EXACT.subtract(
                utility, _EXACT.multiply(as_written(line.get("quantity", 1)), as_written(cost))
            )
        return utility.quantize(Decimal("0.0001"), decimal.ROUND_HALF_EVEN)
