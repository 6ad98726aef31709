import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import foundation.fields


class Migration(migrations.Migration):
    dependencies = [
        ("contracts", "0002_retired_tools"),
        ("operations", "0010_accounts"),
        ("tenants", "0004_accounts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ModelCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("conversation", models.TextField()),
                ("key_hash", models.TextField()),
                ("plain_key_hash", models.TextField()),
                ("is_repeat", models.BooleanField(default=False)),
                ("write_fingerprint", models.TextField(default="")),
                ("is_unanswered", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("tools", foundation.fields.JsonText()),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("is_revoked", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="RunnerProcess",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("environment", models.TextField()),
                ("number", models.BigIntegerField()),
                ("tool_ids", foundation.fields.JsonText()),
                ("holding", foundation.fields.JsonText()),
                ("heard_at", models.DateTimeField()),
                ("heard_since", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="RunnerRead",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("environment", models.TextField()),
                ("expires_at", models.DateTimeField()),
                ("is_collected", models.BooleanField(default=False)),
                ("question", models.TextField()),
                ("answer", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="RunningCall",
            fields=[
                (
                    "operation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="operations.operation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SessionLease",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("worker", models.TextField()),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="gate",
            name="reading_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="operation",
            name="amended_fingerprint",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="operation",
            name="asked_twin_hash",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="operation",
            name="currency",
            field=models.TextField(default=""),
        ),
        migrations.AlterField(
            model_name="incident",
            name="kind",
            field=models.TextField(
                choices=[
                    ("circuit_open", "Circuit Open"),
                    ("credentials_refused", "Credentials Refused"),
                    ("processing_failed", "Processing Failed"),
                    ("lookup_distrusted", "Lookup withdrawn"),
                    ("key_withdrawn", "Key Withdrawn"),
                    ("unknown_tag", "Unknown Tag"),
                    ("statement_doubted", "Statement Doubted"),
                ]
            ),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(fields=["seen_at"], name="effect_seen_at"),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("account__gt", "")),
                fields=["account", "id"],
                name="operation_account",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("amended_fingerprint__gt", "")),
                fields=["amended_fingerprint"],
                name="operation_amended_fingerprint",
            ),
        ),
        migrations.AddIndex(
            model_name="operation",
            index=models.Index(
                condition=models.Q(("asked_twin_hash__gt", "")),
                fields=["asked_twin_hash"],
                name="operation_asked_twin_hash",
            ),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="operation",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="operations.operation",
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="tenants.tenant",
            ),
        ),
        migrations.AddField(
            model_name="runnerprocess",
            name="runner",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="processes",
                to="operations.runner",
            ),
        ),
        migrations.AddField(
            model_name="runnerread",
            name="tool",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="contracts.tool",
            ),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(fields=["key_hash"], name="model_call_by_key"),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(fields=["plain_key_hash"], name="model_call_by_plain_key"),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                condition=models.Q(("write_fingerprint__gt", "")),
                fields=["conversation", "id"],
                name="model_call_writes",
            ),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                condition=models.Q(("write_fingerprint__gt", "")),
                fields=["conversation", "write_fingerprint", "id"],
                name="model_call_same_writes",
            ),
        ),
        migrations.AddConstraint(
            model_name="runner",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="runner_name"),
        ),
    ]
