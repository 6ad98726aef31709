from typing import Any

import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import foundation.fields


def give_back_empty_spends(apps: Any, _: Any) -> None:
    spends = apps.get_model("approvals", "Spend").objects
    spends.filter(operation__state="failed_without_effect").update(counts=False)


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
        ("contracts", "0002_retired_tools"),
        ("operations", "0011_runners_and_conversations"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Amendment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("request_hash", models.TextField()),
                ("before", foundation.fields.JsonText(null=True)),
                ("after", foundation.fields.JsonText(null=True)),
                ("comment", models.TextField(default="")),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("budget_id", models.BigIntegerField(db_index=True)),
                ("operation_id", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.TextField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("is_over", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("line", models.TextField(primary_key=True, serialize=False)),
                ("holder", models.TextField()),
                ("since", models.DateTimeField()),
                ("count", models.BigIntegerField()),
                ("amount", models.DecimalField(decimal_places=8, max_digits=38)),
                ("kept_for", models.UUIDField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Waiver",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("approval", "held for approval"),
                            ("budget_wait", "delayed by a budget"),
                            ("budget_stop", "stopped by a budget"),
                        ]
                    ),
                ),
                ("rule", models.TextField()),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="spend",
            name="spend_by_time",
        ),
        migrations.AddField(
            model_name="budget",
            name="by",
            field=models.TextField(
                choices=[("on_behalf_of", "On Behalf Of"), ("account", "Account")], default=""
            ),
        ),
        migrations.AddField(
            model_name="budget",
            name="currency",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="budget",
            name="currency_from",
            field=models.TextField(
                choices=[("person", "Person"), ("contract", "Contract"), ("argument", "Argument")],
                default="",
            ),
        ),
        migrations.AddField(
            model_name="spend",
            name="counts",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="spend",
            name="holder",
            field=models.TextField(default=""),
        ),
        migrations.AddIndex(
            model_name="spend",
            index=models.Index(fields=["budget", "holder", "at"], name="spend_by_holder"),
        ),
        migrations.AddField(
            model_name="amendment",
            name="approval",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="amendment",
                to="approvals.approval",
            ),
        ),
        migrations.AddField(
            model_name="amendment",
            name="operation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="amendments",
                to="operations.operation",
            ),
        ),
        migrations.AddField(
            model_name="amendment",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="observation",
            name="tool",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="observations",
                to="contracts.tool",
            ),
        ),
        migrations.AddField(
            model_name="tally",
            name="budget",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tallies",
                to="approvals.budget",
            ),
        ),
        migrations.AddField(
            model_name="waiver",
            name="observation",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="waivers",
                to="approvals.observation",
            ),
        ),
        migrations.AddField(
            model_name="waiver",
            name="operation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="operations.operation",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="amendment",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="d29ec29154b6d34eae05a5b59f496993f3f81515",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_58b2b",
                    table="approvals_amendment",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="observation",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_over", False)),
                fields=("tool",),
                name="one_open_observation",
            ),
        ),
        migrations.AddIndex(
            model_name="waiver",
            index=models.Index(fields=["observation", "at"], name="waiver_by_time"),
        ),
        migrations.RunPython(give_back_empty_spends, migrations.RunPython.noop),
    ]
