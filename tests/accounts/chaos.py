"""Accounts in the chaos run: some tools act for ten shops, whose tokens keep changing."""

from collections import Counter
from functools import partial
from itertools import cycle

from tests.accounts.customers import Customers, under_a_wrong_token
from tests.chaos.crowd import insist
from tests.chaos.plan import FOR_SHOPS

SHOPS = [f"shop-{digit}" for digit in range(10)]
# A failover may take the latest of them, and a doubt needs one to outlast a rotation.
EFFECTS_FOR_EACH_TOKEN = 5


class Shops(Customers):
    def __init__(self, provider, admin):
        super().__init__(provider, partial(insist, admin.put))
        self._turns, self._effects_before = cycle(SHOPS), Counter()

    def open(self):
        for shop in SHOPS:
            self.renew(shop)

    def rotate(self):
        """The token is stored again in any case, since a failover may have lost it."""
        shop = next(self._turns)
        effects = len(self._provider.ledgers[shop].effects())
        if effects - self._effects_before[shop] >= EFFECTS_FOR_EACH_TOKEN:
            self._effects_before[shop] = effects
            self.renew(shop)
        else:
            self.store(shop)

    def misdirected(self, intents) -> list[str]:
        owners = {i.charge: f"shop-{i.charge[-1]}" if i.tool in FOR_SHOPS else "" for i in intents}
        return under_a_wrong_token(self._provider, owners)
