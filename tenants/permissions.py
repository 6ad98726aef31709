"""Turns grants into django-guardian object permissions.

Tools belong to a higher layer, so their model is named by a setting, as Django names its user.
"""

from collections.abc import Sequence
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import BigIntegerField, QuerySet
from django.db.models.functions import Cast
from guardian.models import UserObjectPermission

from tenants.models import Principal
from tenants.roles import Action, actions_on
from tenants.trail import lock_tenant


def tool_ids(principal: Principal, action: Action) -> QuerySet[Any, Any]:
    """A subquery: the ids of the tools on which the principal holds this permission."""
    held: QuerySet[Any] = UserObjectPermission.objects.filter(
        user=principal.pk, user__is_active=True, permission__codename=action.value
    )
    return held.values(tool_id=Cast("object_pk", BigIntegerField()))


@transaction.atomic
def refresh(tenant_id: int, *, principal_id: int | None = None, tool_id: int | None = None) -> None:
    """Makes the permissions of one principal, or on one tool, equal to what the grants say."""
    # Of a new grant and a new tool, whichever takes this lock second sees the other.
    lock_tenant(tenant_id)
    model = apps.get_model(settings.ONCELY_TOOL_MODEL)
    tools = model.objects.filter(tenant_id=tenant_id)
    principals = Principal.objects.filter(tenant_id=tenant_id).prefetch_related("grants")
    content_type = ContentType.objects.get_for_model(model)
    stored = UserObjectPermission.objects.filter(content_type=content_type, user__tenant=tenant_id)
    if principal_id is not None:
        principals, stored = principals.filter(pk=principal_id), stored.filter(user=principal_id)
    if tool_id is not None:
        tools, stored = tools.filter(pk=tool_id), stored.filter(object_pk=str(tool_id))

    ids = dict(Permission.objects.filter(content_type=content_type).values_list("codename", "pk"))
    names = list(tools.values_list("pk", "name"))
    wanted = {
        (principal.pk, ids[action], str(pk))
        for principal in principals
        for pk, name in names
        for action in actions_on(name, _pairs(principal))
    }
    held = {(row.user_id, row.permission_id, row.object_pk): row.pk for row in stored}
    if lost := [pk for entry, pk in held.items() if entry not in wanted]:
        stored.filter(pk__in=lost).delete()
    UserObjectPermission.objects.bulk_create(
        UserObjectPermission(
            user_id=user, permission_id=permission, content_type=content_type, object_pk=tool
        )
        for user, permission, tool in wanted - held.keys()
    )


def _pairs(principal: Principal) -> Sequence[tuple[str, str]]:
    return [(grant.role, grant.tools) for grant in principal.grants.all()]


def holders_of(action: Action, tenant_id: int, tool_id: int) -> QuerySet[Principal]:
    """The active people who may do this with the tool."""
    held = UserObjectPermission.objects.filter(
        permission__codename=action.value, object_pk=str(tool_id)
    )
    return Principal.objects.filter(
        tenant=tenant_id, kind=Principal.Kind.PERSON, is_active=True, pk__in=held.values("user")
    ).order_by("name")
