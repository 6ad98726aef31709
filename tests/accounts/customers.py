"""Customers of a running Oncely, whose tokens are rotated, and a judge of whose token was used."""

from sandbox.tokens import customer_of


class Customers:
    def __init__(self, provider, put):
        """`put(path, json=…)` is an administrator's."""
        self._provider, self._put, self._tokens = provider, put, {}
        self.rotations = 0

    def renew(self, name):
        """The old token dies first, so that calls on their way meet a 401."""
        if name in self._tokens:
            self._provider.revoke(self._tokens[name])
            self.rotations += 1
        self._tokens[name] = self._provider.issue(name)
        self.store(name)

    def store(self, name):
        values = {"TOKEN": self._tokens[name]}
        self._put(f"/accounts/{name}", json={"values": values}).raise_for_status()


def under_a_wrong_token(provider, owners) -> list[str]:
    """`owners` has each charge's customer. Tags and object ids belong to whom their charge does."""
    owners = dict(owners)
    links = [
        *((call.request.subjects, {call.request.tag}) for call in provider.calls),
        *(({entry.tag}, {entry.id}) for entry in provider.ledger.entries()),
    ]
    # From a charge to its refund, and from that to its offset.
    for known, new in links * 2:
        for subject in known & owners.keys():
            owners.update({each: owners[subject] for each in new if each and each not in owners})
    return [
        f"{call.request.method} {call.request.path} for {owners[subject]!r} "
        f"had the token of {customer_of(call)!r}"
        for call in provider.calls
        for subject in call.request.subjects & owners.keys()
        if owners[subject] != customer_of(call)
    ]
