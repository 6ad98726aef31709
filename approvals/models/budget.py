from django.db import models
from django.db.models import Q

from foundation.fields import JsonText
from operations.models import Operation
from tenants.names import covers

LINE_PREFIX = "budget:"


class Budget(models.Model):
    """A limit on the calls, or their summed amounts, in any window of one length."""

    class Then(models.TextChoices):
        STOP = "stop"
        WAIT = "wait"

    class By(models.TextChoices):
        ON_BEHALF_OF = "on_behalf_of"
        ACCOUNT = "account"

    class Source(models.TextChoices):
        # It covers only the calls in that currency.
        PERSON = "person"
        # It covers all calls, and stops those in another currency.
        CONTRACT = "contract"
        # The same, but nothing says that its amounts are in minor units.
        ARGUMENT = "argument"

    tenant = models.ForeignKey("tenants.Tenant", models.PROTECT, "+", db_index=False)
    name = models.CharField(max_length=63)
    # With no agent, everyone in the tenant shares it.
    agent = models.ForeignKey("tenants.Principal", models.PROTECT, "+", null=True)
    tools = JsonText()
    # Each value of this field of an operation, its holder, has the whole limit to itself.
    by = models.TextField(choices=By.choices, default="")
    max_count = models.BigIntegerField(null=True)
    max_amount = models.DecimalField(max_digits=38, decimal_places=8, null=True)
    currency = models.TextField(default="")
    currency_from = models.TextField(choices=Source.choices, default="")
    window = models.DurationField()
    then = models.TextField(choices=Then.choices)
    announced_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name"], name="budget_name_unique"),
            models.CheckConstraint(
                condition=Q(max_count__isnull=False) | Q(max_amount__isnull=False),
                name="budget_limits_something",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def waits(self) -> bool:
        return self.then == Budget.Then.WAIT

    @property
    def only_currency(self) -> str:
        return self.currency if self.currency_from == Budget.Source.PERSON else ""

    def covers_tool(self, name: str) -> bool:
        return covers(self.tools, name)

    def line(self, holder: str) -> str:
        """Names both the line that a holder's calls wait in, and the holder's tally."""
        return f"{LINE_PREFIX}{self.pk}" + (f":{holder}" if holder else "")


class Spend(models.Model):
    """An operation's claim on a budget, dated by its latest attempt."""

    budget = models.ForeignKey(Budget, models.CASCADE, "spends", db_index=False)
    operation = models.ForeignKey(Operation, models.PROTECT, "+", db_index=False)
    holder = models.TextField(default="")
    at = models.DateTimeField()
    amount = models.DecimalField(max_digits=38, decimal_places=8)
    # False once the budget has taken in that the call did nothing.
    counts = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["operation", "budget"], name="spent_once")]
        indexes = [models.Index(fields=["budget", "holder", "at"], name="spend_by_holder")]


class Tally(models.Model):
    """The sum of a holder's spends that count and are later than `since`.

    It is written under its budget's lock, and made again from the spends if it is missing.
    """

    line = models.TextField(primary_key=True)
    budget = models.ForeignKey(Budget, models.CASCADE, "tallies")
    holder = models.TextField()
    since = models.DateTimeField()
    count = models.BigIntegerField()
    amount = models.DecimalField(max_digits=38, decimal_places=8)
    # The oldest call that came to its turn here, and then had to wait for another budget.
    kept_for = models.UUIDField(null=True)

    # How many spends were summed to bring it up to date.
    spends_read = 0


class Correction(models.Model):
    """A note that a spend's call was proven empty, or that the proof fell.

    Its writer must not wait for the budget, which even a foreign key would make it do.
    """

    budget_id = models.BigIntegerField(db_index=True)
    operation_id = models.UUIDField()
