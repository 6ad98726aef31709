from typing import Any

from django.db import migrations, models

import foundation.fields


def copy_gates(apps: Any, _: Any) -> None:
    gate = apps.get_model("operations", "Gate")
    stored = apps.get_model("operations", "GateOfATool").objects.values()
    gate.objects.bulk_create(gate(**values) for values in stored)


class Migration(migrations.Migration):
    dependencies = [("operations", "0009_lived_through_loss")]

    operations = [
        migrations.AddField("operation", "account", models.TextField(default="")),
        migrations.RemoveIndex("operation", "operation_queue"),
        migrations.AddIndex(
            "operation",
            models.Index(
                condition=models.Q(due_at__isnull=False),
                fields=["work", "tool", "account", "environment", "due_at"],
                name="operation_queue",
            ),
        ),
        migrations.AddField("incident", "account", models.TextField(default="")),
        migrations.RemoveConstraint("incident", "one_open_incident"),
        migrations.AddConstraint(
            "incident",
            models.UniqueConstraint(
                condition=models.Q(closed_at__isnull=True),
                fields=("version", "kind", "account"),
                name="one_open_incident",
            ),
        ),
        # Django cannot move a primary key, so the table is made anew.
        migrations.RenameModel("Gate", "GateOfATool"),
        migrations.CreateModel(
            "Gate",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False),
                ),
                ("account", models.TextField(default="")),
                ("failures", models.IntegerField(default=0)),
                ("auth_failures", models.IntegerField(default=0)),
                ("open_until", models.DateTimeField(null=True)),
                ("slowed_until", models.DateTimeField(null=True)),
                ("since_slowdown", models.IntegerField(null=True)),
                ("last_work", models.TextField(default="")),
                ("sends", foundation.fields.JsonText(default=list)),
                ("retries", foundation.fields.JsonText(default=list)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("tool", "account"), name="gate_unique")
                ]
            },
        ),
        migrations.RunPython(copy_gates, migrations.RunPython.noop),
        migrations.DeleteModel("GateOfATool"),
    ]
