from tenants import accounts
from tests.support.tools import REFUND


def test_an_operation_gets_the_account_that_its_contract_names(world):
    tool = world.tool(account="{{ operation.on_behalf_of }}")
    accounts.set_account(world.tenant.pk, "acme", {"TOKEN": "token-of-acme\n"})
    assert world.get(world.submit(tool, REFUND, on_behalf_of="acme")).account == "acme"
    assert accounts.values_of(world.tenant.pk, "acme") == {"TOKEN": "token-of-acme"}
