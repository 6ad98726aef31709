"""The sandbox's tools, made to act for shops that each have a token."""

from uuid import uuid4

from operations.accounts import services
from sandbox.tokens import customer_of
from tests.support.tools import BY_STATUS, KEYED, VERIFIED, merged

FOR_SHOPS = {
    "account": "{{ operation.on_behalf_of }}",
    "http": {"headers": {"Authorization": "Bearer ${account.TOKEN}"}},
}
BY_ARGUMENT = {
    "account": "{{ args.shop }}",
    "arguments": {"properties": {"shop": {"type": ["string", "integer"]}}},
}
TIERS = {"keyed": (KEYED, {}), "verified": (VERIFIED, {}), "key_only": (KEYED, BY_STATUS)}


class Shops:
    def __init__(self, world):
        self.world, self.tokens = world, {}
        for name in ("acme", "globex"):
            self.set(name)

    def tool(self, base=KEYED, **changes):
        removed = {key: None for key, value in changes.items() if value is None}
        return self.world.tool(base, **FOR_SHOPS | merged(FOR_SHOPS, changes) | removed)

    def tier(self, name):
        base, changes = TIERS[name]
        return self.tool(base, **changes)

    def set(self, name, customer=None):
        """Gives the account a new token, and revokes its old one."""
        provider = self.world.provider
        provider.revoke(self.tokens.get(name, ""))
        self.tokens[name] = provider.issue(customer or name)
        services.set_account(self.world.tenant.pk, name, {"TOKEN": self.tokens[name]}, "test")

    def refund(self, shop, *faults, tool=KEYED, amount=900, charge=None, **fields):
        charge = charge or f"ch_{uuid4().hex[:8]}"
        self.world.faults.add(*faults, on=charge)
        arguments = {"charge": charge, "amount": amount}
        return self.world.submit(tool, arguments, on_behalf_of=shop, **fields)

    def standing(self, op):
        op = self.world.get(op)
        return op.state, op.reason

    def callers(self):
        """Whose tokens the provider has seen."""
        return {customer_of(call) for call in self.world.provider.calls}
