"""Counts what a store's windows hold."""

from tidemine.model.batch import Batch, bytes_of, transactions_in


class Ledger:
    """The totals of transactions and bytes over all of a store's windows.

    Windows only list the batches that enter and leave, since adding up many at once is far quicker.
    """

    __slots__ = ("entered", "left", "nbytes", "transactions")

    def __init__(self) -> None:
        self.entered: list[Batch] = []
        self.left: list[Batch] = []
        self.transactions = self.nbytes = 0

    def settled(self) -> "Ledger":
        """With the listed batches counted, and let go."""
        if self.entered or self.left:
            entered, left, self.entered, self.left = self.entered, self.left, [], []
            self.transactions += transactions_in(entered) - transactions_in(left)
            self.nbytes += bytes_of(entered) - bytes_of(left)
        return self
