"""Every change to tenants, agents, people, keys and grants. Each one is audited."""

from tenants.services.encryption import rewrap_keys, rotate_data_key
from tenants.services.grants import add_grant, remove_grant, set_grants
from tenants.services.groups import add_group, add_member, is_member, remove_member, set_groups
from tenants.services.keys import issue_key, revoke_key, rotate_key
from tenants.services.principals import (
    add_agent,
    add_person,
    deactivate,
    get_agent,
    get_person,
    pin_agent,
    reactivate,
    revoke_agent,
    set_accounts,
    set_email,
    set_password,
)
from tenants.services.tenants import add_tenant, get_tenant

__all__ = [
    "add_agent",
    "add_grant",
    "add_group",
    "add_member",
    "add_person",
    "add_tenant",
    "deactivate",
    "get_agent",
    "get_person",
    "get_tenant",
    "is_member",
    "issue_key",
    "pin_agent",
    "reactivate",
    "remove_grant",
    "remove_member",
    "revoke_agent",
    "revoke_key",
    "rewrap_keys",
    "rotate_data_key",
    "rotate_key",
    "set_accounts",
    "set_email",
    "set_grants",
    "set_groups",
    "set_password",
]
