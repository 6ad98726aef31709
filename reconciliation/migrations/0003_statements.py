import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("contracts", "0002_retired_tools"),
        ("operations", "0011_runners_and_conversations"),
        ("reconciliation", "0002_delivery_environment"),
    ]

    operations = [
        migrations.CreateModel(
            name="Books",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("environment", models.TextField()),
                ("account", models.TextField(default="")),
                ("opened_at", models.DateTimeField()),
                ("closed_until", models.DateTimeField(null=True)),
                ("run_at", models.DateTimeField(null=True)),
                ("incomplete", models.TextField(default="")),
                ("scheduled_at", models.DateTimeField(null=True)),
                ("lease_id", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("announced_at", models.DateTimeField(null=True)),
                ("digest", models.TextField(default="")),
                ("is_confirmed", models.BooleanField(default=False)),
                ("has_the_same_ids", models.BooleanField(default=False)),
                ("longest_page", models.IntegerField(default=0)),
                (
                    "tool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="contracts.tool",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "books",
            },
        ),
        migrations.CreateModel(
            name="Difference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField(null=True)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("duplicate", "Duplicate"),
                            ("missing", "Missing"),
                            ("late_effect", "Late Effect"),
                            ("contradiction", "Contradiction"),
                            ("unreadable", "Unreadable"),
                            ("untagged", "Untagged"),
                            ("unknown_tag", "Unknown Tag"),
                        ]
                    ),
                ),
                ("place", models.TextField(default="")),
                ("object_id", models.TextField()),
                ("detail", models.TextField()),
                ("found_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("open", "Open"),
                            ("explained", "Explained"),
                            ("resolved", "Resolved"),
                            ("cleared", "Cleared"),
                        ],
                        default="open",
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("explained_by", models.TextField(default="")),
                ("explanation", models.TextField(default="")),
                (
                    "books",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="differences",
                        to="reconciliation.books",
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="operations.operation",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="books",
            constraint=models.UniqueConstraint(
                fields=("tool", "environment", "account"), name="books_unique"
            ),
        ),
        migrations.AddIndex(
            model_name="difference",
            index=models.Index(fields=["books", "status", "id"], name="difference_by_books"),
        ),
        migrations.AddConstraint(
            model_name="difference",
            constraint=models.UniqueConstraint(fields=("key",), name="difference_once"),
        ),
    ]
